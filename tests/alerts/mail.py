"""A real SMTP server on loopback."""

from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from tests.support.servers import free_port


class Mailbox(Controller):
    def __init__(self):
        super().__init__(self, hostname="127.0.0.1", port=free_port(), server_hostname="localhost", ready_timeout=60)
        self.url = f"mailto://127.0.0.1:{self.port}?smtp=127.0.0.1&from=alerts@example.test&to=secret-team@example.test"
        self.messages = []

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def subjects(self):
        return [message["Subject"].replace("\u200b", "") for message in self.messages]
