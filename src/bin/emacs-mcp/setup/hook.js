import { spawn } from "node:child_process";

// Tells Emacs of an event, and gives `refusal` or `context` if it has either. Whatever goes
// wrong, the host goes on.
function tellEmacs(event, { cwd, tool, input, signal }) {
  if (tool && !SETTINGS.tools[event].includes(tool)) return Promise.resolve({});
  return new Promise((resolve, reject) => {
    const [program, ...words] = SETTINGS.hook;
    const hook = spawn(program, words, { stdio: ["pipe", "pipe", "ignore"], signal });
    let output = "";
    hook.on("error", reject);
    hook.on("close", () => resolve(output));
    hook.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    hook.stdin.on("error", () => {});
    hook.stdin.end(
      JSON.stringify({ hook_event_name: event, cwd, tool_name: tool, tool_input: input }),
    );
  })
    .then((output) => JSON.parse(output).hookSpecificOutput)
    .then((said) => ({ refusal: said.permissionDecisionReason, context: said.additionalContext }))
    .catch(() => ({}));
}
