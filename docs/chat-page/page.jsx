import { useChat } from "@ai-sdk/react";
import { getToolName, isToolUIPart } from "ai";
import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { api, download, openChat, signIn, upload } from "./gateway.js";

function Page({ session }) {
  const chat = useChat({ chat: session });
  const [editing, setEditing] = useState(null);
  const [problem, setProblem] = useState(null);
  const isBusy = ["submitted", "streaming"].includes(chat.status);
  const awaitsApproval = chat.messages.at(-1)?.metadata?.status === "waiting";

  async function send(event) {
    event.preventDefault();
    const { text, files } = event.target.elements;
    const kept = editing?.parts.filter((part) => part.type === "file") ?? [];
    const attached = [...kept, ...(await Promise.all([...files.files].map(upload)))];
    // While the agent answers, this redirects it.
    chat.sendMessage({ text: text.value, files: attached, messageId: editing?.id });
    text.value = files.value = "";
    setEditing(null);
    setProblem(null);
  }

  return (
    <>
      <Sidebar current={chat.id} status={chat.status} />
      <main>
        <section>
          <div>
            {chat.messages.map((message) => (
              <article key={message.id} className={message.role}>
                {message.parts.map((part, index) => <Part key={index} part={part} chat={chat} />)}
                {!isBusy && message.role === "user" && <button onClick={() => setEditing(message)}>Edit</button>}
                {!isBusy && message.role === "assistant" && (
                  <button onClick={() => chat.regenerate({ messageId: message.id })}>Regenerate</button>
                )}
              </article>
            ))}
          </div>
        </section>
        {(problem ?? chat.error) && <p role="alert">{(problem ?? chat.error).message}</p>}
        <form onSubmit={(event) => send(event).catch(setProblem)}>
          <input name="text" aria-label="Message" key={editing?.id} defaultValue={textOf(editing)} required autoFocus />
          <input name="files" aria-label="Files" type="file" multiple />
          <button disabled={awaitsApproval}>{editing ? "Save" : "Send"}</button>
          {isBusy && (
            <button type="button" onClick={() => api(`/v1/sessions/${chat.id}/stop`, { method: "POST" })}>Stop</button>
          )}
        </form>
      </main>
    </>
  );
}

const textOf = (message) => message?.parts.map((part) => part.text ?? "").join("");

function Part({ part, chat }) {
  switch (part.type) {
    case "text":
      return <p>{part.text}</p>;
    case "reasoning":
      return <p className="aside">{part.text}</p>;
    case "data-notice":
      return <p className="aside">{part.data.text}</p>;
    case "steering-message":
      return <p className="user">{textOf(part)}</p>;
    case "file": {
      const name = part.filename ?? part.providerMetadata?.turnkeeper.filename;
      return <p><button onClick={() => download(part.url, name)}>{name}</button></p>;
    }
  }
  if (!isToolUIPart(part)) return null;
  const decide = (approved) => () => chat.addToolApprovalResponse({ id: part.approval.id, approved });
  return (
    <p className="aside">
      {getToolName(part)} {JSON.stringify(part.input)}{" "}
      {part.state === "approval-requested" && (
        <>
          <button onClick={decide(true)}>Allow</button>
          <button onClick={decide(false)}>Deny</button>
        </>
      )}
    </p>
  );
}

function Sidebar({ current, status }) {
  const [sessions, setSessions] = useState([]);
  useEffect(() => {
    api("/v1/sessions?order=recent")
      .then(async (response) => setSessions((await response.json()).sessions))
      .catch(console.warn);
  }, [status]);
  return (
    <nav>
      <a href="#">+ New chat</a>
      {sessions.map(({ id, title }) => (
        <a key={id} href={`#${id}`} aria-current={id === current}>{title}</a>
      ))}
    </nav>
  );
}

const root = createRoot(document.getElementById("app"));
let session;

function show() {
  if (!location.hash) history.replaceState(null, "", `#${crypto.randomUUID()}`);
  session?.stop(); // This closes its stream. The answer goes on.
  session = openChat(location.hash.slice(1));
  root.render(<Page key={session.id} session={session} />);
}

addEventListener("hashchange", show);
signIn().then(show);
