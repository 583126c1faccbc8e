"""Takes the sentences that make an unbacked claim out of a stream of text."""

from actors.policies.completion.assertions import MAY_CLAIM, claims_in
from actors.policies.completion.claim import Reworked, Tested, WorkClaim
from actors.policies.completion.evidence import Evidence
from actors.policies.completion.lead_in import LeadIn
from actors.policies.completion.sentences import OPENING_FENCE, SENTENCE_END, Piece, Splitter
from actors.policies.completion.wording import LINE_MARKER, Wording


class ClaimFilter:
    """For the text of one model call. Only `finish` and `break_off` release what is held."""

    def __init__(self, evidence: Evidence, work_was_asked: bool) -> None:
        self.removed: list[str] = []
        self._evidence = evidence
        self._is_at_work = work_was_asked or bool(evidence.seen or evidence.tested or evidence.denied.paths)
        self._splitter = Splitter()
        self._lead_in = LeadIn()
        self._spoke_of_tests = self._showed_code = False
        self._line_is_shown = False
        self._orphaned_marker: str | None = None
        """The bullet or indent of a line whose sentences were all removed so far."""
        self._claim_runs_on = False

    def feed(self, text: str) -> str:
        """What may be shown now."""
        return "".join(map(self._show, self._splitter.feed(text)))

    def finish(self) -> str:
        return "".join(map(self._show, self._splitter.finish()))

    def break_off(self) -> str:
        """In place of `finish`, for a stream that failed. Half a sentence may be half a claim."""
        rest = self.finish()
        return rest if SENTENCE_END.search(rest.rstrip()) or not MAY_CLAIM.search(rest.lower()) else ""

    def _show(self, piece: Piece) -> str:
        if piece.kind == "verbatim":
            self._lead_in.end()
            return piece.text
        if piece.text == "\n":
            return self._break_line()
        if piece.text.isspace() and self._orphaned_marker is not None:
            return ""
        self._showed_code |= bool(OPENING_FENCE.fullmatch(piece.text))
        if self._is_unbacked(piece):
            return self._remove(piece.text)
        marker, self._orphaned_marker, self._line_is_shown = self._orphaned_marker, None, True
        return piece.text if marker is None else marker + piece.text.lstrip()

    def _break_line(self) -> str:
        self._lead_in.break_line()
        was_emptied = self._orphaned_marker is not None
        self._orphaned_marker, self._line_is_shown, self._claim_runs_on = None, False, False
        return "" if was_emptied else "\n"

    def _remove(self, sentence: str) -> str:
        self.removed.append(sentence.strip())
        if not self._line_is_shown and self._orphaned_marker is None:
            marker = LINE_MARKER.match(sentence)
            self._orphaned_marker = marker[0] if marker else ""
        if fence := OPENING_FENCE.fullmatch(sentence):
            # The block stays, so its opening must too.
            self._orphaned_marker = None
            return sentence[fence.start(1) :]
        return ""

    def _is_unbacked(self, piece: Piece) -> bool:
        if piece.text.isspace():
            return False
        # The rest of a claim that was cut is the start of the next piece.
        unbacked, self._claim_runs_on = self._claim_runs_on, False
        sentence = piece.text + piece.overlap
        introduction = self._lead_in.over(sentence)
        may_introduce = ":" in sentence or "#" in sentence
        if not (introduction or may_introduce or MAY_CLAIM.search(sentence.lower())):
            self._lead_in.note("")
            return unbacked
        wording = Wording(sentence)
        self._lead_in.note(wording.text)
        claims = list(claims_in(wording, introduction, self._spoke_of_tests or self._evidence.tested))
        self._spoke_of_tests |= any(isinstance(claim, Tested) for claim in claims)
        if all(claim.is_backed_by(self._evidence) or self._may_be_talk(claim) for claim in claims):
            return unbacked
        self._claim_runs_on = piece.kind == "fragment"
        return True

    def _may_be_talk(self, claim: WorkClaim) -> bool:
        """A vague change may be to the answer itself, unless its words or the turn tell of work."""
        if not isinstance(claim, Reworked):
            return False
        return self._showed_code or not (claim.is_software or self._is_at_work)
