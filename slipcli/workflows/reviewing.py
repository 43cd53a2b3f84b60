"""Labelling by a person, in a browser."""

import socket
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Thread
from typing import Self
from uuid import uuid4

from slipcli.care.calibration import checked_settings
from slipcli.care.thresholds import Thresholds
from slipcli.data.answers import Action, AnswerLog, answers_path, review_folder
from slipcli.data.dataset import Dataset
from slipcli.data.opening import open_unreviewed
from slipcli.errors import SlipError, option
from slipcli.files import Address, StrPath, location
from slipcli.files.locks import HeldError, locked
from slipcli.files.publishing import recover
from slipcli.modeling.config import ModelConfig
from slipcli.modeling.model_folder import model_identity
from slipcli.reviewing.cache import Cache, Reader
from slipcli.reviewing.catalogue import Catalogue
from slipcli.reviewing.certifying import Goal
from slipcli.reviewing.labels import Labels
from slipcli.reviewing.server import LOOPBACK, serve
from slipcli.reviewing.session import Session
from slipcli.teacher.interface import AnyTeacher
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.dictionary_file import load_dictionary

USUAL_PORTS = range(20000, 30000)


class Review:
    """A page that is being served, until `close` or the end of a `with` block.

    Attributes:
        address: What to open in a browser. Whoever has it can see the imagery and answer.
        answers: The file that each answer is added to.
        session: The queues and labels behind the page.
    """

    def __init__(self, session: Session, listener: socket.socket, held: ExitStack) -> None:
        self._server, self.address = serve(session, listener)
        self.session, self.answers, self._held = session, session.labels.log.path, held
        self._thread = Thread(target=self._server.serve_forever, args=[0.05], daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Until the process is interrupted."""
        while self._thread.is_alive():
            self._thread.join(0.5)

    def close(self) -> None:
        self._server.shutdown()
        self._thread.join()
        self._held.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def review(
    data: StrPath,
    *,
    teacher: StrPath | None = None,
    thresholds: StrPath | None = None,
    dictionary: StrPath | None = None,
    check_only: bool = False,
    port: int | None = None,
    device: str = "auto",
) -> Review:
    """Serve a page on which to label objects. The first start embeds them all, and later ones read that back.

    Args:
        data: A shard folder or a COCO file on this machine. The answers are kept with it, and every job sees them.
        teacher: A teacher's folder, which suggests in place of CLIP and opens the Calibrate queue.
        thresholds: An earlier calibration. Its standing is shown, and its alpha and confidence are aimed at.
        dictionary: What to ask about, if there is no teacher. By default the data's own, or else the paper's.
        check_only: Offer only the Check queue, so that no model has to run.
        port: By default the same for the same data, if it is free.
        device: auto, cpu, cuda, cuda:N or mps. Give `calibrate` the same.

    Returns:
        The running review, with its address.
    """
    if isinstance(path := location(data), Address):
        raise SlipError(f"{path} is in a store, where answers cannot be added one by one. Review a copy on a disk.")
    source = open_unreviewed(path)
    with ExitStack() as held:
        _hold(path, held)
        listener = held.enter_context(_listener(path, port))
        session = open_session(source, teacher, thresholds, dictionary, check_only=check_only, device=device)
        return Review(session, listener, held.pop_all())


def open_session(
    source: Dataset,
    teacher: StrPath | None = None,
    thresholds: StrPath | None = None,
    dictionary: StrPath | None = None,
    *,
    check_only: bool = False,
    device: str = "auto",
) -> Session:
    """All of a review but its server."""
    log, limits = AnswerLog.read(source.path), None if thresholds is None else Thresholds.read(thresholds)
    config, identity = (None, "") if teacher is None else (AnyTeacher.read_config(teacher), model_identity(teacher))
    if config and dictionary is not None:
        raise SlipError(f"A teacher has its own dictionary. Give {option('teacher')} or {option('dictionary')}.")
    if config and limits and limits.made_for != "detector":
        limits.require("teacher", identity, thresholds or "")
    named = None if dictionary is None else load_dictionary(dictionary)
    words: Dictionary = (
        config.dictionary if config else named or log.dictionary or source.dictionary or load_dictionary()
    )
    reader: Reader = "plain" if check_only else "teacher" if config else "clip"
    model = f"{identity} {device}" if reader == "teacher" else reader  # a GPU's arithmetic changes the draws
    cache = Cache(
        Path(str(review_folder(source.path))), source, words.with_categories(source.categories), reader, model
    )
    catalogue = _catalogue(cache, teacher, device)
    if named and named != (log.dictionary or source.dictionary):
        log.add(Action(name=uuid4().hex, dictionary=named))
    goal = _goal(config, limits) if config and not check_only else None
    return Session(catalogue, Labels(catalogue, log), goal, limits)


def _catalogue(cache: Cache, teacher: StrPath | None, device: str) -> Catalogue:
    data, has_questions = cache.data, any(map(cache.dictionary.has_attributes, cache.data.objects))
    if not data.detected_boxes and not (has_questions and cache.reader != "plain") and not data.attribute_origins:
        raise _nothing_to_ask(cache)
    if not cache.is_complete():
        from slipcli.reviewing.filling import fill  # only this needs torch

        recover(cache.folder)
        fill(cache, teacher, device)
    if not (catalogue := Catalogue(cache)).questions:
        raise _nothing_to_ask(cache)
    return catalogue


def _nothing_to_ask(cache: Cache) -> SlipError:
    path = cache.data.path
    if not cache.data.objects:
        return SlipError(f"{path} has no boxes. Pack annotated images, or add boxes with `slip care label --detector`.")
    if cache.reader == "plain":
        return SlipError(f"{path} has no machine's labels or boxes to check. Leave out {option('check_only', True)}.")
    mend = f"Give one that describes them with {option('dictionary')}, or rename them with `slip data pack --map`."
    return SlipError(f"The dictionary has no attributes for {'; '.join(list(cache.data.objects)[:12])}. {mend}")


def _goal(config: ModelConfig, limits: Thresholds | None) -> Goal:
    if limits is None or limits.made_for != "teacher" or limits.guarantee != "precision":
        return Goal(checked_settings("precision", 0.1, 0.9), True, frozenset(config.untaught))
    settings = checked_settings("precision", limits.alpha, limits.confidence)
    return Goal(settings, limits.gates is not None, frozenset(config.untaught))


def _hold(data: Path, held: ExitStack) -> None:
    answers = Path(str(answers_path(data)))
    try:
        answers.parent.mkdir(exist_ok=True)
        held.callback(_remove_if_empty, answers.parent)
        if not held.enter_context(locked(answers)):
            raise HeldError
    except HeldError:
        raise SlipError(f"{data} is being reviewed already. Open that review's address in another tab.") from None
    except OSError as error:
        raise SlipError(f"Answers cannot be written to {answers.parent} ({error.strerror}). Review a copy.") from None


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _listener(data: Path, port: int | None) -> socket.socket:
    """A page keeps what it could not send under its port, so after a crash it has to get the same one."""
    usual = USUAL_PORTS[zlib.crc32(bytes(data.resolve())) % len(USUAL_PORTS)]
    try:
        return socket.create_server((LOOPBACK, usual if port is None else port))
    except (OSError, OverflowError):
        if port is not None:
            raise SlipError(f"Port {port} is in use, or not allowed. Choose another {option('port')}.") from None
    return socket.create_server((LOOPBACK, 0))
