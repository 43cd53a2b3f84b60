"""A simulated reviewer, who answers from annotations that the review never saw."""

from uuid import uuid4

import numpy as np

from slipcli.data.answers import Action, Answer, AnswerLog, review_folder
from slipcli.data.opening import open_data, open_unreviewed
from slipcli.reviewing.messages import GridRequest, KeyPress, Reply


def labels_of(data, field="attributes"):
    """By image and object id."""
    return {
        (scene.name, number): labels
        for scene in open_data(data).scenes()
        for number, labels in zip(scene.objects.ids.tolist(), getattr(scene.objects, field), strict=True)
    }


def say(data, sample, row, dimension, value, origin="review"):
    """Add one answer to the log, with no page. Returns the action's name."""
    scene = open_unreviewed(data)[sample].scene
    objects = scene.objects.moved(*scene.offset or (0, 0))
    about = {"id": int(objects.ids[row]), "box": objects.boxes[row].tolist(), "category": objects.categories[row]}
    answer = Answer(
        image=scene.name, fingerprint=scene.fingerprint, dimension=dimension, value=value, origin=origin, **about
    )
    review_folder(data).mkdir(exist_ok=True)
    AnswerLog.read(data).add(action := Action(name=uuid4().hex, answers=[answer]))
    return action.name


class Reviewer:
    def __init__(self, session, truth):
        self.session, self.truth, self.answered = session, truth, 0

    def number(self, category, dimension):
        return [(own.category, own.dimension) for own in self.session.catalogue.questions].index((category, dimension))

    def grid(self, queue, number, **more):
        return self.session.grid(GridRequest(**{"tab": "a", "queue": queue, "question": number} | more))

    def choice(self, number, row):
        catalogue = self.session.catalogue
        question, key = catalogue.questions[number], (catalogue.image(row).name, catalogue.arrays["id"][row])
        value = self.truth[key].get(question.dimension)
        return None if value is None else question.choices.index(value)

    def answer(self, queue, number, rows):
        replies = [Reply(question=number, row=row, choice=self.choice(number, row)) for row in rows]
        key = self.session.catalogue.key
        self.session.record(KeyPress(name=uuid4().hex, catalogue=key, queue=queue, replies=replies))
        self.answered += len(replies)

    def work(self, queue, number, limit=np.inf, **more):
        """Until the queue is empty, or `limit` objects are answered. Returns their rows."""
        done = []
        while len(done) < limit and (tiles := self.grid(queue, number, **more)["tiles"]):
            rows = [tile["row"] for tile in tiles]
            if len(done) + len(rows) > limit:  # a grid is sorted by suggestion, so its start is no fair part of it
                rows = np.random.default_rng(0).choice(rows, limit - len(done), replace=False).tolist()
            self.answer(queue, number, rows)
            done += rows
        return done


def answer_in_place_of_a_person(monkeypatch, truth):
    """For a walk-through: `slip review` gets its answers from `truth(image name, object id)`, and then ends."""
    from slipcli.reviewing import filling
    from slipcli.teacher.crops import CropSettings
    from slipcli.teacher.recipe import BaseClip
    from slipcli.workflows.reviewing import Review
    from tests.tiny import SMALL_CLIP

    def wait(review):
        catalogue = review.session.catalogue
        keys = [(catalogue.image(row).name, number) for row, number in enumerate(catalogue.arrays["id"].tolist())]
        reviewer, part = Reviewer(review.session, {key: truth(*key) for key in keys}), catalogue.data.path.name
        for number, question in enumerate(review.session.overview()["questions"]):
            if "check" not in question["closed"]:
                reviewer.work("check", number)
            elif "calibration" in part:
                reviewer.work("calibrate", number)
            elif "seed" not in question["closed"]:
                reviewer.work("seed", number, limit=len(keys) if "val" in part else len(keys) // 2)

    monkeypatch.setattr(Review, "wait", wait)
    monkeypatch.setattr(filling, "CLIP", BaseClip(custom=SMALL_CLIP, weights="none"))
    monkeypatch.setattr(filling, "CLIP_CROP", CropSettings(size=32))
