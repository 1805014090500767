import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { resolve as resolvePath } from "node:path";
import { createInterface } from "node:readline";
import {
  createEditToolDefinition,
  createWriteToolDefinition,
} from "@earendil-works/pi-coding-agent";

// The longest that one call of propose-edit may wait for the user.
const REVIEW_SECONDS = 86400;

const NOT_WRAPPED =
  "The user now reviews each edit in Emacs, and this one was not made. Send it again. " +
  "If you get this twice, tell the user that another extension has replaced this tool.";

// Makes one MCP request of Emacs. Hanging up, as `signal` does, withdraws a proposal.
function askEmacs(method, params, { cwd, signal }) {
  const [program, ...words] = SETTINGS.bridge;
  const bridge = spawn(program, ["--timeout=1", ...words], {
    cwd,
    signal,
    stdio: ["pipe", "pipe", "ignore"],
  });
  const send = (message) =>
    bridge.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  return new Promise((resolve, reject) => {
    bridge.on("error", reject);
    bridge.stdin.on("error", reject);
    bridge.on("close", () => reject(new Error("The bridge to Emacs has ended.")));
    createInterface({ input: bridge.stdout }).on("line", (line) => {
      const { id, result, error } = JSON.parse(line);
      if (error) {
        reject(new Error(error.message));
      } else if (id === "hello") {
        send({ method: "notifications/initialized" });
        send({ id: "request", method, params });
      } else if (id === "request") {
        resolve(result);
      }
    });
    const clientInfo = { name: "pi", version: "extension" };
    const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo };
    send({ id: "hello", method: "initialize", params: hello });
  }).finally(() => bridge.kill());
}

function exists(path, cwd) {
  const file = path.startsWith("file://") ? new URL(path) : path.replace(/^~(?=\/)/, homedir);
  return existsSync(file instanceof URL ? file : resolvePath(cwd, file));
}

// Puts an edit or a write before the user, and gives the model their verdict.
async function propose({ path: file, edits, content }, options) {
  let request = {
    file,
    content,
    edits: edits?.map((edit) => ({ old_text: edit.oldText, new_text: edit.newText })),
  };
  // To propose-edit, an empty content is none.
  if (content === "") {
    request = { file, edits: [{ old_text: "[^z-a]+", new_text: "", regexp: true }] };
  }
  for (;;) {
    const call = { name: "propose-edit", arguments: { ...request, wait_seconds: REVIEW_SECONDS } };
    const result = await askEmacs("tools/call", call, options);
    const text = result.content.map((item) => item.text).join("\n");
    if (result.isError) throw new Error(text);
    const { status, proposal_id } = result.structuredContent;
    if (["accepted", "partial"].includes(status)) {
      return { content: [{ type: "text", text: `The user reviewed it in Emacs: ${text}` }] };
    }
    if (status !== "pending") throw new Error(`The edit was not made: ${text}`);
    request = { proposal_id };
  }
}

// With approval on, Pi's edit and write become proposals. Returns the ids of the calls that are.
function offerApproval(pi) {
  const makers = { edit: createEditToolDefinition, write: createWriteToolDefinition };
  const proposals = new Set();
  let isOn = false;
  let isWrapped = false;
  // A turn keeps the tools that it began with.
  let wrappedInTurn = [];

  // Not before it is wanted, since another extension may have its own edit and write.
  function wrapTools(cwd) {
    const active = pi.getActiveTools();
    for (const make of Object.values(makers)) {
      const tool = make(cwd);
      pi.registerTool({
        ...tool,
        execute: (id, input, signal, onUpdate, ctx) =>
          proposals.has(id)
            ? propose(input, { cwd: ctx.cwd, signal })
            : tool.execute(id, input, signal, onUpdate, ctx),
      });
    }
    pi.setActiveTools(active);
    isWrapped = true;
  }

  pi.on("turn_start", () => {
    const ours = pi.getAllTools().filter((tool) => tool.sourceInfo.path.endsWith("emacs-mcp.ts"));
    wrappedInTurn = ours.map((tool) => tool.name);
    proposals.clear();
  });

  pi.on("tool_call", ({ toolName, toolCallId, input }, { cwd }) => {
    // A new empty file has no text to review.
    const isEmpty = () => input.content === "" && !exists(input.path, cwd);
    if (!isOn || !Object.hasOwn(makers, toolName) || isEmpty()) return;
    if (!wrappedInTurn.includes(toolName)) return { block: true, reason: NOT_WRAPPED };
    proposals.add(toolCallId);
  });

  function turn(on, ctx) {
    if (on && !isWrapped) wrapTools(ctx.cwd);
    isOn = on;
    ctx.ui.setStatus("emacs-mcp", on ? "edits wait in Emacs" : undefined);
  }

  pi.registerFlag("emacs-approve", {
    description: "Review each edit in Emacs before it is made",
    type: "boolean",
    default: false,
  });
  pi.on("session_start", (_event, ctx) => turn(pi.getFlag("emacs-approve"), ctx));
  pi.registerCommand("emacs-approve", {
    description: "Review each edit in Emacs before it is made, or stop doing so",
    handler: async (_words, ctx) => turn(!isOn, ctx),
  });
  return proposals;
}

// Pi has no command for an MCP server's prompts.
function offerReview(pi) {
  pi.registerCommand("emacs-review", {
    description: "Review the changes since a base, and show the findings in Emacs",
    handler: async (base, ctx) => {
      const prompt = { name: "review-changes", arguments: { base: base.trim() } };
      const { messages } = await askEmacs("prompts/get", prompt, { cwd: ctx.cwd });
      const text = messages.map((message) => message.content.text).join("\n\n");
      pi.sendUserMessage(text, { deliverAs: "followUp" });
    },
  });
}

function joinHooks(pi, proposals) {
  // What a script is yet to be told of its calls, by the id of its own.
  const owed = new Map();
  const tell = (name, { toolName: tool, toolCallId, input }, { cwd, signal }) =>
    proposals.has(toolCallId) ? {} : tellEmacs(name, { cwd, tool, input, signal });

  pi.on("before_agent_start", async (_event, ctx) => {
    const { context } = await tellEmacs("UserPromptSubmit", { cwd: ctx.cwd });
    if (context) return { message: { customType: "emacs-mcp", content: context, display: false } };
  });

  pi.on("tool_call", async (event, ctx) => {
    const { refusal } = await tell("PreToolUse", event, ctx);
    if (refusal) return { block: true, reason: refusal };
  });

  pi.on("tool_result", async (event, ctx) => {
    // With no signal, since an edit that was made must be recorded.
    const { context } = await tell("PostToolUse", event, { cwd: ctx.cwd });
    const notes = [...(owed.get(event.toolCallId) ?? []), ...(context ? [context] : [])];
    owed.delete(event.toolCallId);
    if (notes.length === 0) return;
    // A script may write back what it has read, so no note goes into that.
    const script = event.parentToolCallId;
    if (script) return void owed.set(script, [...(owed.get(script) ?? []), ...notes]);
    return {
      content: [...event.content, { type: "text", text: [...new Set(notes)].join("\n\n") }],
      structuredContent: event.structuredContent,
    };
  });
}

export default function (pi) {
  const [command, ...args] = SETTINGS.server;
  pi.registerMcpServer("emacs", { command, args });
  joinHooks(pi, offerApproval(pi));
  offerReview(pi);
}
