import { FieldError } from "./form.js";

/** Of a tenant or a definition. It goes into a path, so the daemon could not always say what is wrong. */
export function requireName(field, text = "") {
  if (/^[A-Za-z0-9][\w.-]{0,63}$/.test(text.trim())) return text.trim();
  throw new FieldError(field, "a name is 1 to 64 letters, digits, '.', '_' and '-', a letter or digit first");
}

export const KIND_NAMES = { agents: "Agents", models: "Models", mcp: "MCP servers", channels: "Channels" };
