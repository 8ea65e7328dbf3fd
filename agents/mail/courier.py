"""Hands letters to the mail server, and knows exactly when one may have left."""

import smtplib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from django.conf import settings
from django.core.mail.backends.smtp import EmailBackend
from django.utils.module_loading import import_string

from agents.mail.letters import Letter
from approvals.outbound import describe
from approvals.text import redacted, shortened, storable

_SILENCE_SECONDS = 60


class Unsent(Exception):
    """The letter surely didn't leave, and may be tried again."""


class Away(Unsent):
    """Nor would any other just now."""


class Refused(Exception):
    """The server won't ever take this letter."""


class InDoubt(Exception):
    """The letter may have left."""


class Courier(Protocol):
    def send(self, letter: Letter, at_stake: Callable[[], None]) -> dict[str, str]:
        """Calls `at_stake` just before the letter could leave. Returns the addresses left out, each with its cause."""

    def close(self) -> None: ...


@contextmanager
def courier() -> Iterator[Courier]:
    made: Courier = import_string(settings.SAYSO_COURIER)()
    try:
        yield made
    finally:
        made.close()


class SmtpCourier:
    """Step by step, because `sendmail` doesn't say whether a broken connection came before the text or after it."""

    def __init__(self) -> None:
        self._server = EmailBackend(timeout=_SILENCE_SECONDS)

    def send(self, letter: Letter, at_stake: Callable[[], None]) -> dict[str, str]:
        text = letter.as_bytes()
        was_open = self._server.connection is not None
        try:
            smtp, left_out = self._address(letter)
        except Away:
            if not was_open:
                raise
            smtp, left_out = self._address(letter)  # many servers hang up after so many messages
        at_stake()
        try:
            code, reply = smtp.data(text)
        except smtplib.SMTPDataError as error:
            code, reply = error.smtp_code, error.smtp_error  # type: ignore[assignment]
        except OSError as error:
            self.close()
            raise InDoubt(_said(describe(error))) from None
        if code != 250:
            self.close()
            raise (Refused if code >= 500 else Unsent if code >= 400 else InDoubt)(_answer(code, reply))
        return left_out

    def close(self) -> None:
        if smtp := self._server.connection:
            self._server.connection = None
            with suppress(OSError):
                smtp.putcmd("quit")
            smtp.close()

    def _address(self, letter: Letter) -> tuple[smtplib.SMTP, dict[str, str]]:
        if not settings.EMAIL_HOST:
            raise Away("There is no mail server. Set SAYSO_SMTP_URL and SAYSO_MAIL_FROM.")
        try:
            self._server.open()
            smtp = self._server.connection
            assert smtp
            smtp.ehlo_or_helo_if_needed()
            if (answer := smtp.mail(letter.return_path))[0] != 250:
                raise smtplib.SMTPSenderRefused(*answer, letter.return_path)
            answers = {address: smtp.rcpt(address) for address in (*letter.to, *letter.cc)}
        except (OSError, ValueError) as error:
            self.close()
            raise Away(f"The mail server can't be used: {_said(describe(error))}") from None
        left_out = {address: _answer(*answer) for address, answer in answers.items() if answer[0] not in (250, 251)}
        if len(left_out) == len(answers):
            self.close()
            is_for_good = all(code >= 500 for code, _ in answers.values())
            raise (Refused if is_for_good else Unsent)(next(iter(left_out.values())))
        return smtp, left_out


def _answer(code: int, reply: bytes) -> str:
    return _said(f"{code} {reply.decode(errors='replace')}")


def _said(text: str) -> str:
    return storable(shortened(redacted(text, [settings.EMAIL_HOST_PASSWORD]), 200))
