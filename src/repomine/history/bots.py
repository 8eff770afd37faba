"""Who is a bot, and which coding agent wrote a commit or helped with it.

A bot is known by its address, its account, a service's name or the word bot. A coding agent is a bot too.
Many services have a person's name, such as Travis, Jenkins, Claude, Devin and Jules. Such a name never counts
alone, but only beside a word or an address that no person has.

The agents' addresses and accounts agree with those that labri-progress/agent-mining has collected.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from repomine.errors import UsageError

Evidence = Literal["author", "name", "co-author", "trailer", "footer"]


class _CodingAgent(NamedTuple):
    name: str
    product: str
    """A pattern for what a trailer or a footer calls it."""
    addresses: str = ""
    accounts: str = ""
    """Its logins on GitHub, without `[bot]`."""
    signs_as: str = ""
    """A pattern for the whole of a name that no person has."""


_MODEL = r"(code|ai|assistant|agent|opus|sonnet|haiku|\d)\b.*"
_AGENTS = (
    _CodingAgent(
        "Claude Code",
        product="claude",
        addresses="noreply@anthropic.com claude@anthropic.com assistant@anthropic.com",
        accounts="claude anthropic-code-agent",
        signs_as=rf"claude[- ]({_MODEL}|[a-z]+ \d.*)",
    ),
    _CodingAgent(
        "Copilot",
        product="(github )?copilot",
        addresses="copilot@github.com",
        accounts="copilot copilot-swe-agent",
        signs_as="(github[- ])?copilot( agent| app| cli)?|copilot autofix.*",
    ),
    _CodingAgent(
        "Cursor",
        product="cursor",
        addresses="cursoragent@cursor.com",
        accounts="cursor cursoragent",
        signs_as="cursor (agent|ai)",
    ),
    _CodingAgent(
        "Codex",
        product="(openai )?codex",
        addresses="codex@openai.com noreply@openai.com",
        accounts="codex chatgpt-codex-connector openai-code-agent",
        signs_as=r"openai codex.*|codex( cli| agent| \(?gpt.*)?",
    ),
    _CodingAgent(
        "ChatGPT",
        product=r"chatgpt|gpt-\d\w*",
        addresses="chatgpt@openai.com chatgpt@chatgpt.com",
        signs_as="chatgpt.*",
    ),
    _CodingAgent(
        "Aider", product="aider", addresses="aider@aider.chat noreply@aider.chat", signs_as=r"aider \(.*\)"
    ),
    _CodingAgent(
        "OpenHands",
        product="openhands",
        addresses="openhands@all-hands.dev",
        accounts="openhands-agent openhands-ai",
        signs_as="openhands",
    ),
    _CodingAgent("Devin", product="devin", accounts="devin-ai-integration", signs_as="devin ai"),
    _CodingAgent("Jules", product="(google )?jules", accounts="google-labs-jules"),
    _CodingAgent(
        "Gemini",
        product="(google )?gemini",
        accounts="gemini-code-assist gemini-cli",
        signs_as=r"gemini[- ](cli|code assist|\d.*)",
    ),
    _CodingAgent("Amazon Q", product="amazon q", accounts="amazon-q-developer"),
    _CodingAgent("Amp", product="amp", addresses="amp@ampcode.com"),
    _CodingAgent("Cline", product="cline", addresses="cline@example.com"),
    _CodingAgent("CodeRabbit", product="coderabbit", accounts="coderabbitai"),
    _CodingAgent("Codegen", product=r"codegen\.sh", accounts="codegen-sh"),
    _CodingAgent("Crush", product="crush", addresses="crush@charm.land"),
    _CodingAgent("Factory Droid", product="factory droid", accounts="factory-droid"),
    _CodingAgent("Junie", product="junie", accounts="jetbrains-junie"),
    _CodingAgent("Kilo Code", product="kilo code", signs_as="kilo code"),
    _CodingAgent(
        "Kiro", product="kiro", addresses="kiro@aws.amazon.com kiro-noreply@amazon.com kiro-agent@amazon.com"
    ),
    _CodingAgent("Letta Code", product="letta code", addresses="noreply@letta.com"),
    _CodingAgent("Lovable", product="lovable", accounts="gpt-engineer-app lovable-dev"),
    _CodingAgent("Mistral Vibe", product="mistral vibe", addresses="vibe@mistral.ai"),
    _CodingAgent("OpenCode", product="opencode", addresses="noreply@opencode.ai", accounts="opencode-agent"),
    _CodingAgent("Qwen Code", product="qwen[- ]coder?", addresses="qwen-coder@alibabacloud.com"),
    _CodingAgent(
        "Roo Code", product="roo code", addresses="roomote@roocode.com", accounts="roomote roomote-agent"
    ),
    _CodingAgent("Sweep", product="sweep ai", accounts="sweep-ai"),
    _CodingAgent("Warp", product="warp", addresses="noreply@warp.dev agent@warp.dev"),
    _CodingAgent("Windsurf", product="windsurf", addresses="cascade@windsurf.ai", accounts="windsurf-bot"),
)
_BY_ADDRESS = {address: agent.name for agent in _AGENTS for address in agent.addresses.split()}
_BY_ACCOUNT = {account: agent.name for agent in _AGENTS for account in agent.accounts.split()}
_GITHUB_LOGIN = re.compile(r"(?:\d+\+)?(.+?)(?:\[bot\])?@users\.noreply\.github\.com")

_SERVICE = (
    r"(mend |whitesource |self-hosted )?renovate|dependabot([- ]preview| support)?|greenkeeper(io)?|depfu"
    r"|(github|gitea|forgejo)[- ]?actions?\b.*|pre-commit[-. ]ci|imgbot(app)?|(hosted |fedora )?weblate\b.*"
    r"|transifex\b.*|crowdin|translatewiki\.net|travis[- ]?ci\b.*|(deployment|deploy) bot\b.*"
    r"|circle ?ci|appveyor|gitlab[- ](ci|runner)\b.*|azure (pipelines|devops)|teamcity|buildkite|zuul"
    r"|(jenkins|hudson)[- ](ci|server|user|builds?|builder|automation|job|release|x)\b.*"
    r"|semantic[- ]release|release[- ]please|scala[- ]steward|mergify|bors|homu|snyk|allcontributors"
    r"|restyled\.io|stylecibot|the gitter badger|cvs2(svn|git)|.*\bautoroll(er)?|.*[- ]automation"
    r"|(build|merge|release|update|auto|ci|pytorch|pytorchmerge|renovate|fossa|l10n)bot"
)
_SERVICE_ADDRESS = (
    r"actions?@github\.com|(support|noreply)@(dependabot|crowdin)\.com|hosted@weblate\.org"
    r"|.*@travis-ci\.(org|com)|bot@.*|(project|group)_\d+_bot\w*@.*"
)
_BUILD_ACCOUNT = re.compile(r".+ (builds?|ci)|cloudbees\b.*")
"""As in "Serilog Build". Ci is a surname too."""
_BUILD_MAILBOX = r"(builds?|ci|no-?reply|nobody)@.*"
_SERVERS = ("jenkins", "hudson", "travis")
"""Alone they are people's names too."""
_SERVER_MAILBOX = r"(jenkins|hudson|ci|builds?|builder|no-?reply|nobody)([-_.].*)?@.*"
_PERSONAL_COMPUTER = re.compile(r"@.*(macbook|imac|laptop|desktop|thinkpad|-pc\b)")
"""Git makes an address of the login and the machine's name, and Mr Jenkins logs in as jenkins."""
_WORD_BOT = re.compile(r"(?i:(?<![^\W_])(ro)?bot)( \(.*\))?$|(?i:^bot[-_])|[a-z]Bot$")
"""Talbot has no such word, and MergeBot has."""

_CO_AUTHOR = re.compile(r"(?im)^[ \t]*co-authored-by:[ \t]*([^<\n]*)<([^<>\n]*)>")
_MARK_IN_NAME = " (aider)"
"""Aider puts it behind the name of the person who runs it."""
_CREDIT = re.compile(
    r"\n[^\w\n]{0,8}+(?:"
    r"(?P<own_trailer>claude-session|amp-thread-id):"
    r"|(?:generated|made|(?:ai-)?assisted)[- ](?:with|by|using)(?P<colon>:)?[ \t]+\[?(?P<credited>.{1,200})"
    r")",
    re.IGNORECASE,
)
"""It starts with a line break, which is far quicker to search for than `^`, and which skips the subject."""
_OWN_TRAILERS = {"claude-session": "Claude Code", "amp-thread-id": "Amp"}
_AFTER_A_PRODUCT = (
    rf"(?:\.?$|[\]:,]| v?\d| \(|[- ]{_MODEL}|[- ](?:cli|ide|desktop|chat|pro|flash)\b| [a-z]+ \d)"
)
"""In "Assisted-by: Claude Martin", a surname follows."""
_GIVEN_NAMES = ("devin", "jules", "junie", "cline", "kiro")
"""Credited alone, these are more likely people."""


class Signed(NamedTuple):
    """An agent's signature on a commit."""

    agent: str
    evidence: Evidence


def co_author_lines(message: str) -> list[tuple[str, str]]:
    """The name and the address in each `Co-authored-by:` line."""
    # Searching every message would slow the table of commits.
    if "<" not in message or "co-authored" not in message.lower():
        return []
    return [(name.strip(), email) for name, email in _CO_AUTHOR.findall(message)]


def checked(given: str | Iterable[str] | None) -> tuple[str, ...]:
    """A user's pattern for bots, or several."""
    patterns = (given,) if isinstance(given, str) else tuple(given or ())
    for pattern in patterns:
        if not isinstance(pattern, str) or not pattern.strip():
            raise UsageError(f"{pattern!r} is no pattern for a bot: give a part of its name or address")
        try:
            re.compile(pattern)
        except re.error as error:
            raise UsageError(f"{pattern!r} is not a regular expression: {error}") from None
    return tuple(sorted(set(patterns)))


def matches(pattern: str, name: str, email: str) -> bool:
    """Whether `name <email>` holds a user's pattern, as plain text or as a regular expression."""
    identity = f"{name} <{email}>"
    return pattern.lower() in identity.lower() or bool(re.search(pattern, identity, re.IGNORECASE))


@lru_cache(1 << 14)
def is_bot(name: str, email: str, patterns: tuple[str, ...] = ()) -> bool:
    """`patterns` are the user's own."""
    return (
        _has_the_word_bot(name, email)
        or _is_service(name.lower(), email.lower())
        or agent_of(name, email) is not None
        or any(matches(pattern, name, email) for pattern in patterns)
    )


def _has_the_word_bot(name: str, email: str) -> bool:
    if "[bot]" in f"{name} {email}".lower():
        return True
    mailbox = email.partition("@")[0].lower()
    # Bot is a surname too. Jan Bot writes from jan.bot@, and a service seldom does.
    words = name.lower().split()
    if words[-2:] == ["le", "bot"] or (len(words) == 2 and mailbox == f"{words[0]}.bot"):
        return False
    return bool(_WORD_BOT.search(name)) or mailbox.endswith(("-bot", "_bot", "+bot", "-robot"))


def _is_service(name: str, email: str) -> bool:
    if name in _SERVERS:
        return bool(re.fullmatch(_SERVER_MAILBOX, email)) and not _PERSONAL_COMPUTER.search(email)
    if _BUILD_ACCOUNT.fullmatch(name) and re.fullmatch(_BUILD_MAILBOX, email):
        return True
    return bool(re.fullmatch(_SERVICE, name) or re.fullmatch(_SERVICE_ADDRESS, email))


@lru_cache(1 << 14)
def agent_of(name: str, email: str) -> str | None:
    """The coding agent that has this name and address, if any."""
    name = name.lower()
    email = email.lower()
    if email in _BY_ADDRESS:
        return _BY_ADDRESS[email]
    account = _GITHUB_LOGIN.fullmatch(email)
    if account and account[1] in _BY_ACCOUNT:
        return _BY_ACCOUNT[account[1]]
    login = name.removesuffix("[bot]")
    if login in _BY_ACCOUNT and (login != name or "-" in login):
        return _BY_ACCOUNT[login]
    signers = (agent for agent in _AGENTS if agent.signs_as and re.fullmatch(agent.signs_as, name))
    return next((agent.name for agent in signers), None)


def signature(name: str, email: str, message: str, co_authors: Iterable[tuple[str, str]]) -> Signed | None:
    """The agent that signed a commit by this author. Of several signatures, the strongest counts."""
    agent = agent_of(name, email)
    if agent:
        return Signed(agent, "author")
    if name.endswith(_MARK_IN_NAME):
        return Signed("Aider", "name")
    for co_author in co_authors:
        agent = agent_of(*co_author)
        if agent:
            return Signed(agent, "co-author")
    return _signature_in(message) if "\n" in message else None


def _signature_in(message: str) -> Signed | None:
    for credit in _CREDIT.finditer(message):
        if credit["own_trailer"]:
            return Signed(_OWN_TRAILERS[credit["own_trailer"].lower()], "trailer")
        agent = _credited_agent(credit["credited"].strip().lower())
        if agent:
            return Signed(agent, "trailer" if credit["colon"] else "footer")
    return None


@lru_cache(1 << 14)
def _credited_agent(credited: str) -> str | None:
    """`credited` is what follows "Generated with" or `Assisted-by:`, in lower case."""
    name, bracket, email = credited.partition("<")
    if bracket and "@" in email:
        return agent_of(name.strip(), email.partition(">")[0])
    if credited in _GIVEN_NAMES:
        return None
    for agent in _AGENTS:
        if re.match(f"(?:{agent.product}){_AFTER_A_PRODUCT}", credited):
            return agent.name
    return None
