import smtplib
from email.utils import make_msgid, parseaddr

from django.conf import settings
from django.core.mail import EmailMessage

from approvals.notifications.messages import Message
from approvals.notifications.outbox import NotDelivered
from approvals.outbound import describe
from approvals.text import redacted

_OF_THIS_MESSAGE = (smtplib.SMTPRecipientsRefused, smtplib.SMTPDataError, ValueError)


def send(message: Message, address: str, attachment: tuple[str, bytes] | None = None) -> None:
    if not settings.EMAIL_HOST:
        raise NotDelivered("There is no mail server. Set SAYSO_SMTP_URL and SAYSO_MAIL_FROM.")
    # Our own id: Django's would look up this machine's name, which can take seconds.
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    headers = {"Auto-Submitted": "auto-generated", "Message-ID": make_msgid(domain=domain)}
    try:
        letter = EmailMessage(message.subject, f"{message.body}\n", to=[address], headers=headers)
        if attachment:
            letter.attach(*attachment, "application/octet-stream")  # not as text, whose lines a mail server may fold
        letter.send()
    except (OSError, ValueError) as error:
        cause = redacted(describe(error), [settings.EMAIL_HOST_PASSWORD])
        raise NotDelivered(cause, is_away=not isinstance(error, _OF_THIS_MESSAGE)) from None
