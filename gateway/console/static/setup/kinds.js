// The usual settings of each kind of definition. `fields` gets the form's values, and what `watchSetup` has.
import { dotted } from "../lib/format.js";

const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
const PLATFORMS = { telegram: "Telegram", slack: "Slack", discord: "Discord", webhook: "Webhook" };

const pairs = (names) => [...new Set(names)].map((name) => [name, name]);
const inForce = (definitions) => definitions.filter(({ problem }) => !problem).map(({ name }) => name);
const field = (name, label, type = "text", more = {}) => ({ name, label, type, ...more });
const choice = (name, label, unset, options, help) =>
  field(name, label, "choice", { options: [["", unset], ...options], help });
const allowedHosts = ({ hosts }) =>
  hosts.length
    ? `Allowed hosts: ${hosts.slice(0, 10).join(", ")}${hosts.length > 10 ? ", …" : ""}`
    : "The operator has allowed no host yet.";
const HEADERS = field("headers", "Headers", "headers", {
  rows: 2,
  help: "One to a line, as Name: value. A saved value shows as ********, which keeps it.",
});

function agentFields(values, { grants, models, mcp }) {
  const parent = values.extends;
  const given = grants.agents.find(({ name }) => name === parent) ?? grants;
  const unset = (otherwise) => (parent ? "Inherited" : otherwise);
  const parents = grants.agents.map(({ name }) => name).filter((name) => name !== values.name);
  const tools = pairs([...given.tools, ...inForce(mcp).map((name) => `mcp:${name}`)]);
  return [
    choice(
      "extends",
      "Extends",
      "No agent",
      pairs(parents),
      "It starts from that agent's settings, and follows them.",
    ),
    choice("model", "Model", unset("Choose one"), pairs([...inForce(models), ...given.models])),
    field("system", "System prompt", "prose", { rows: 8, placeholder: unset(null) }),
    parent && { name: "inherits_tools", label: "Inherit the tools", kind: "toggle" },
    !(parent && values.inherits_tools) &&
      field("tools", "Tools", "checks", {
        options: tools,
        ifEmpty: parent ? [] : undefined,
        help: !tools.length && "There are none to choose from. An MCP server would add some.",
      }),
    choice("approval", "Ask for approval", unset("Before risky calls (default)"), [
      ["never", "Never"],
      ["risky", "Before risky calls"],
      ["always", "Before every call"],
    ]),
    choice("effort", "Reasoning effort", unset("The provider's default"), pairs(EFFORTS)),
    field("max_steps", "Steps in a turn, at most", "count", { placeholder: unset("80") }),
  ];
}

function modelFields(values, { grants }) {
  const price = (name, label, placeholder) =>
    field(`price.${name}`, `${label} ($ for a million tokens)`, "dollars", { placeholder });
  const unpriced = grants.needs_prices ? "Needed, unless it has a list price" : "The list price, if any";
  return [
    field("base_url", "Base URL", "text", {
      placeholder: "https://api.openai.com/v1",
      help: allowedHosts(grants),
    }),
    field("model", "The provider's name for it"),
    field("api_key", "API key", "secret", { isOptional: true }),
    choice("api", "API", "By the address", [
      ["openai", "Chat completions"],
      ["responses", "Responses"],
      ["anthropic", "Anthropic messages"],
    ]),
    price("input", "Input", unpriced),
    price("output", "Output", unpriced),
    price("cached_input", "Cached input", "As input"),
    field("context_tokens", "Context (tokens)", "count", { placeholder: "128000" }),
    HEADERS,
  ];
}

function serverFields(values, { grants }) {
  return [
    field("url", "URL", "text", { placeholder: "https://mcp.example.com/mcp", help: allowedHosts(grants) }),
    HEADERS,
    field("assume_destructive", "Count a tool without annotations as risky", "toggle"),
    { name: "uses_oauth", label: "Sign in with OAuth client credentials", kind: "toggle" },
    values.uses_oauth && [
      field("oauth.grant", null, "text", { ifEmpty: "client_credentials" }),
      field("oauth.issuer", "Issuer"),
      field("oauth.client_id", "Client id"),
      field("oauth.client_secret", "Client secret", "secret"),
      field("oauth.scopes", "Scopes", "words", { help: "With spaces between them." }),
    ],
  ];
}

function channelFields({ type }, { grants }) {
  const agents = grants.agents.map(({ name }) => name);
  const chat = [
    field("token", "Bot token", "secret"),
    type === "slack" && field("app_token", "App-level token", "secret"),
    choice("agent", "Agent", "The tenant's default", pairs(agents)),
    field("allow", "Who needs no pairing", "words", {
      help: "Their ids, with spaces between them. * is everybody.",
    }),
    field("api_url", "API address", "text", {
      placeholder: "The platform's own",
      help: allowedHosts(grants),
    }),
  ];
  const webhook = [
    field("url", "URL", "text", { help: allowedHosts(grants) }),
    field("secret", "Signing secret", "secret", { help: "whsec_ and then a key in base64." }),
    field("turn_endings", "Send it every turn's ending", "toggle"),
    field("sent_files", "Tell it of the files that those turns send", "toggle"),
  ];
  return [
    choice("type", "Type", "Choose one", Object.entries(PLATFORMS)),
    type && (type === "webhook" ? webhook : chat),
  ];
}

/** `switches` gives the values of those fields that are no setting, but show or hide some. */
export const KINDS = {
  agents: {
    noun: "agent",
    purpose: "An agent is a model with a prompt and tools.",
    onRemoval: "Its sessions stay, but take no more messages.",
    example: '{"timezone": "Europe/Berlin"}',
    summary: (agent) =>
      dotted(
        agent.extends && `Extends ${agent.extends}`,
        agent.model && `Model ${agent.model}`,
        agent.routing && "Routed",
        agent.url,
        agent.tools?.length > 0 && `Tools ${[agent.tools].flat().join(", ")}`,
      ),
    switches: ({ tools }) => ({ inherits_tools: !tools }),
    fields: agentFields,
  },
  models: {
    noun: "model",
    purpose: "Add one to use your own provider and key.",
    onRemoval: "Its key is deleted with it.",
    example: '{"options": {"temperature": 0.2}}',
    summary: ({ model, base_url: url }) => dotted(model, url),
    fields: modelFields,
  },
  mcp: {
    noun: "MCP server",
    purpose: "An MCP server gives your agents tools.",
    example: '{"max_connections": 8}',
    summary: ({ url }) => url,
    switches: ({ oauth }) => ({ uses_oauth: Boolean(oauth) }),
    fields: serverFields,
  },
  channels: {
    noun: "channel",
    purpose: "A channel is a chat bot, or a webhook to deliver to.",
    onRemoval: "Its sessions and paired senders stay.",
    summary: ({ type, url, agent }) => dotted(PLATFORMS[type], url, agent && `Agent ${agent}`),
    fields: channelFields,
  },
};
