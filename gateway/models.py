"""Builds models from the configuration."""

from actors.models.remote import RemoteModel
from gateway.config.schema import Config


def build_models(config: Config) -> dict[str, RemoteModel]:
    return {
        name: RemoteModel(
            name,
            api=model.api,
            base_url=model.base_url,
            model=model.model,
            api_key=model.api_key,
            context_tokens=model.context_tokens,
            max_output_tokens=model.max_output_tokens,
            stall_timeout=model.stall_timeout,
            retries=model.retries,
            options=model.options,
            headers=model.headers,
        )
        for name, model in config.models.items()
    }
