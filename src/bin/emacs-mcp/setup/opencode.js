// opencode takes every export for a plug-in.
export const EmacsMcp = async ({ directory: cwd }) => ({
  config: async (config) => {
    config.mcp ??= {};
    config.mcp.emacs ??= { type: "local", command: SETTINGS.server };
  },

  "chat.message": async (_input, { message, parts }) => {
    const { context } = await tellEmacs("UserPromptSubmit", { cwd });
    if (!context || parts.length === 0) return;
    parts.push({
      // Parts are sorted by their ids.
      id: `${parts.at(-1).id}emacs`,
      sessionID: message.sessionID,
      messageID: message.id,
      type: "text",
      text: context,
      synthetic: true,
    });
  },

  "tool.execute.before": async ({ tool }, { args }) => {
    const { refusal } = await tellEmacs("PreToolUse", { cwd, tool, input: args });
    if (refusal) throw new Error(refusal);
  },

  "tool.execute.after": async ({ tool, args }, result) => {
    const { context } = await tellEmacs("PostToolUse", { cwd, tool, input: args });
    if (context) result.output += `\n\n${context}`;
  },
});
