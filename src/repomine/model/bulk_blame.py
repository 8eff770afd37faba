"""Blames chosen lines of many files, all over a history, and keeps the answers in the index.

An answer depends on nothing but its question and the options. So when a history has grown, only the new
questions are left, and the pass that answers them can start from a checkpoint.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from repomine.git.history import CommitRef
from repomine.git.process import GitError
from repomine.history import checkpoints, walks
from repomine.history.index import Tier, key
from repomine.history.marks import FileAt
from repomine.model.access import Access
from repomine.model.blame import FEW, Blamed, BlameFlags, Blamer, Question
from repomine.model.commit import CommitsById

_Origins = list[tuple[str, str, int]]
"""The commit, the path and the original line of each line that was asked about."""
_ANSWERS = Tier[_Origins](9, _Origins, bulky=True)
_SAVED_TOGETHER = 1024


class BulkBlamer:
    """`history` has all the commits that the files come from, parents first.

    `perhaps` are the files about which further questions may follow from the answers.
    """

    def __init__(
        self,
        access: Access,
        flags: BlameFlags,
        history: Sequence[CommitRef],
        questions: Sequence[Question],
        perhaps: Iterable[FileAt] = (),
    ) -> None:
        self._access = access
        self._flags = flags
        self._history = CommitsById(access, history, flags.first_parent)
        self._questions = questions
        self._keeps = len(questions) > FEW and len(history) >= checkpoints.LONG and not access.whole.shallow
        self._unsaved: dict[bytes, _Origins] = {}
        with access.off_the_clock():
            self._keys = list(map(self._key, questions))
            self._known = access.history.index.known(_ANSWERS, list(filter(None, self._keys)))
            # Whoever lists them reads history in order, which is far quicker than when the answers come.
            self._perhaps = list(perhaps) if self._known else []
        self._new = [question for question, its_key in self._keyed() if its_key not in self._known]
        self._blamer = Blamer(access, flags, self._history, keeps=self._keeps)
        if self._new:
            files = [question.file for question in self._new]
            # Files of long ago would make the pass as long as a first one.
            self._blamer.expect(files, perhaps=() if self._known else perhaps, answered=len(self._known))

    def answers(self) -> Iterator[list[Blamed] | GitError]:
        """To the questions that it was given, in their order."""
        new_answers = self._blamer.answers(self._new)
        for question, its_key in self._keyed():
            if its_key in self._known:
                yield self._blamed(question, self._known[its_key])
                continue
            answer = next(new_answers)
            if not isinstance(answer, GitError):
                self._note(its_key, answer, self._blamer)
            yield answer

    def answer(self, question: Question) -> list[Blamed]:
        """To a further question."""
        its_key = self._key(question)
        known = self._access.history.index.known(_ANSWERS, [its_key]) if its_key else {}
        if its_key in known:
            return self._blamed(question, known[its_key])
        blamer = self._for_further_questions if self._known else self._blamer
        answer = blamer.answer(question)
        self._note(its_key, answer, blamer)
        return answer

    def finish(self) -> None:
        """Call it after the last answer, so that the next one can go on from here."""
        with self._access.off_the_clock():
            self._save()
            self._blamer.keep()

    def _keyed(self) -> Iterator[tuple[Question, bytes]]:
        return zip(self._questions, self._keys, strict=True)

    @cached_property
    def _for_further_questions(self) -> Blamer:
        blamer = Blamer(self._access, self._flags, self._history)
        blamer.expect([], self._perhaps, answered=len(self._questions))
        return blamer

    @cached_property
    def _options(self) -> bytes:
        ignored = self._access.ignored() if self._flags.ignore_revs or self._flags.moves else ()
        return key(repr((tuple(self._flags), sorted(ignored))).encode())

    def _key(self, question: Question) -> bytes:
        """It is empty where the answer is not kept. That of a whole file is too large."""
        if not self._keeps or question.lines is None:
            return b""
        return key(self._options + repr((*question.file, question.lines)).encode())

    def _blamed(self, question: Question, origins: _Origins) -> list[Blamed]:
        return [
            Blamed(line, self._history.find(commit), path, original_line)
            for line, (commit, path, original_line) in zip(question.lines or [], origins, strict=True)
        ]

    def _note(self, its_key: bytes, answer: list[Blamed], blamer: Blamer) -> None:
        if its_key and blamer.is_flawless:
            self._unsaved[its_key] = [(line.commit.id, line.path, line.original_line) for line in answer]
        if len(self._unsaved) >= _SAVED_TOGETHER:
            self._save()

    def _save(self) -> None:
        origins = list(self._unsaved.values())
        self._access.history.facts(
            _ANSWERS, list(self._unsaved), lambda places: [origins[at] for at in places]
        )
        self._unsaved = {}


def many(
    access: Access, questions: Sequence[Question], flags: BlameFlags
) -> Iterator[list[Blamed] | GitError]:
    history: list[CommitRef] = []
    if len(questions) > FEW:
        with access.off_the_clock():
            commits = [question.file.commit for question in questions]
            history = list(walks.walk(access.whole, commits, flags.first_parent))
    blamer = BulkBlamer(access, flags, history, questions)
    yield from blamer.answers()
    blamer.finish()
