"""One person's direct chats on two platforms."""

import re

from tests.support.daemon import wait_until


class Side:
    def __init__(self, platform, person):
        self.platform, self.person, self.chat = platform, person, platform.direct(person)

    def say(self, text, **options):
        return self.platform.say(self.chat, self.person, text, **options)

    def has(self, words):
        return [message for message in self.platform.shown(self.chat) if words in message.text]

    def sees(self, words):
        return wait_until(lambda: self.has(words))[-1]

    def code(self):
        self.say("/link")
        return re.search(r"LINK-\S+", self.sees("LINK-").text)[0]


def with_slack(bot, slack, settings=None):
    channel = slack.settings | {"allow": [slack.alice.id]}
    daemon = bot({f"channels.work.{key}": value for key, value in channel.items()} | (settings or {}))
    wait_until(lambda: slack.connected)
    return daemon
