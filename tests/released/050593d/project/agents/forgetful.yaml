prompt: Chat.
model: {context_window: 400}
