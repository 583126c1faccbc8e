import pytest

from gateway.config.convert import ConfigError
from gateway.config.durations import Duration
from gateway.wiring import load_config

VALID = """
[models.main]
base_url = "http://127.0.0.1:1/v1"
model = "m"

[agents.default]
model = "main"
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "c.toml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "c.toml")

    return load


@pytest.mark.parametrize(
    ("written", "seconds"),
    [(90, 90), (0.5, 0.5), ("45", 45), ("500ms", 0.5), ("1h30m", 5400), (" 1H 30 m", 5400), ("7d", 604_800)],
)
def test_durations(written, seconds):
    assert Duration.parse(written) == seconds


@pytest.mark.parametrize(
    "written", [-1, True, float("nan"), float("inf"), "", "soon", "1h30", "1,5s", "5w", []]
)
def test_what_is_no_duration(written):
    with pytest.raises(ValueError, match="duration"):
        Duration.parse(written)


@pytest.mark.parametrize(
    ("addition", "complaint"),
    [
        ("[sever]", "sever: unknown setting. Did you mean 'server'?"),
        ("bussy = 1", "agents.default.bussy: unknown setting"),
        ('busy = "stear"', "agents.default.busy: .*Choose from: queue"),
        ("max_steps = 0", "agents.default.max_steps: "),
        ('system = "${NOT_SET_ANYWHERE}"', "agents.default.system: .*NOT_SET_ANYWHERE is not set"),
        ('[agents.b]\nmodel = "mian"', r"agents.b.model: there is no \[models.mian\]. Did you mean 'main'"),
        ("[agents.b]", "agents.b.model: this setting is required"),
        ('[models.b]\nmodel = "m"\nbase_url = "localhost:1"', "models.b.base_url: must be an http"),
        ('[models.b]\nmodel = "m"\nbase_url = "http://a"\nfallback = ["c"]', "models.b.fallback: "),
        ('[models.b]\nmodel = "m"\nbase_url = "http://127.0.0.300/v1"', "models.b.base_url: must be an http"),
        ('[server]\nlisten = "http://127.0.0.1:1"', "server.listen: "),
        ('[server]\nstate_dir = "~no-such-user/x"', "server.state_dir: "),
        ('[watchdogs]\nliveness = "soon"', "watchdogs.liveness: Expected seconds"),
        ("[watchdogs]\ninactivity = 0", "watchdogs.inactivity: must be at least"),
        ('[server]\nlisten = "8750"', "server.listen: must be HOST:PORT"),
        ('[server]\nadmin_key = ""', "server.admin_key: "),
        ("[[server]]", "server: must be a table"),
        ('[store]\nurl = "mysql://x"', "store.url: "),
        ('[channels.c]\ntype = "slack"\ntoken = "xoxb-1"', "channels.c.app_token: a slack channel needs"),
        ('[channels.c]\ntype = "discord"\ntoken = "Bot a.b"', "channels.c.token: must be the token alone"),
        ('[channels.c]\ntype = "telegram"\ntoken = "1:a"\nallow = [1, "@ada"]', "allow: '@ada' is not"),
        ('[channels.c]\ntype = "telegram"\ntoken = "1:a"\nurl = "http://a"', "url: .*no such setting"),
        ("".join(f'[channels.{c}]\ntype = "discord"\ntoken = "t"\n' for c in "ab"), "token of channels.a"),
        ("system = “curly”", "not valid TOML.*line 8"),
    ],
)
def test_a_mistake_is_named(load, addition, complaint):
    with pytest.raises(ConfigError, match=complaint):
        load(VALID + addition)


def test_a_file_without_agents_never_gets_the_demo(load):
    with pytest.raises(ConfigError, match="agents: there is none"):
        load("")


def test_a_bad_secret_is_not_repeated(load):
    with pytest.raises(ConfigError, match="api_key") as error:
        load(VALID.replace('model = "m"', 'model = "m"\napi_key = "sk-secret\\n"'))
    assert "sk-secret" not in str(error.value)


def test_a_file_saved_on_windows(load):
    assert load(VALID.replace("\n", "\r\n"), "utf-8-sig") == load(VALID)
    with pytest.raises(ConfigError, match="UTF-8"):
        load(VALID, "utf-16")


def test_variables_and_relative_paths(load, tmp_path, monkeypatch):
    monkeypatch.setenv("STEPS", "7")
    config = load(
        VALID + 'max_steps = "${STEPS}"\nsystem = "$${STEPS} costs $5"\n'
        '[server]\nstate_dir = "state"\n[store]\nurl = "sqlite:///data/x.db"'
    )
    assert (config.agents["default"].max_steps, config.agents["default"].system) == (7, "${STEPS} costs $5")
    assert (config.server.state_dir, config.store_settings.url) == (
        tmp_path / "state",
        f"sqlite:///{tmp_path}/data/x.db",
    )


def test_a_key_without_a_model_name_is_explained(monkeypatch):
    monkeypatch.setattr("os.environ", {"ANTHROPIC_API_KEY": "k"})
    with pytest.raises(ConfigError, match="TURNKEEPER_MODEL"):
        load_config(None)
    monkeypatch.setattr("os.environ", {"ANTHROPIC_API_KEY": "k", "TURNKEEPER_MODEL": "m"})
    assert load_config(None).models["main"].api == "anthropic"
