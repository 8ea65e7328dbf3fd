"""Mail, chat and webhooks. They follow the audit log through an outbox, so no action ever waits for one."""
