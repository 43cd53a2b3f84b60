"""The teacher in training: LoRA on q, k and v of both towers, under the SACL loss."""

import copy

from peft import LoraConfig, LoraModel
from torch import Tensor

from slipcli.errors import SlipError
from slipcli.files import Location
from slipcli.sacl.loss import sacl_loss, similarity
from slipcli.sacl.text import encode_texts
from slipcli.teacher.batches import CropBatch
from slipcli.teacher.model import Teacher
from slipcli.teacher.recipe import Lora
from slipcli.training.job import Objective

# open_clip fuses q, k and v into this one parameter, which peft's usual module targets would miss.
QKV = "attn.in_proj_weight"


class TeacherObjective(Objective):
    def __init__(self, teacher: Teacher, lora: Lora | None, *, train_all: bool) -> None:
        super().__init__()
        self.teacher = teacher
        clip = teacher.clip
        if not train_all and not (lora and any(name.endswith(QKV) for name, _ in clip.visual.named_parameters())):
            raise SlipError("Without LoRA on an open_clip ViT, the image tower would not learn. Set train_all: true.")
        self._adapters: list[LoraModel] = []  # in a list, or their parameters would be registered a second time
        if lora:
            config = LoraConfig(r=lora.rank, lora_alpha=lora.alpha, use_rslora=True, target_parameters=[QKV])  # type: ignore[arg-type]
            self._adapters.append(LoraModel(clip, config, "default"))
        (clip if train_all else clip.logit_scale).requires_grad_(True)

    def forward(self, batch: CropBatch) -> dict[str, Tensor]:
        clip = self.teacher.clip
        logits = similarity(
            self.teacher(batch.crops.movedim(-1, 1)), encode_texts(clip.text, batch.texts), clip.logit_scale
        )
        return {"sacl": sacl_loss(logits.index_select(0, batch.owners), batch.contrasts)}

    def compile_towers(self) -> None:
        self.teacher.clip.visual.compile()

    def merged(self) -> Teacher:
        """A plain open_clip model with the adapters added in, which costs nothing extra to run."""
        if not self._adapters:
            return self.teacher
        return Teacher(self.teacher.config, copy.deepcopy(self._adapters[0]).merge_and_unload())

    def export(self, folder: Location) -> None:
        self.merged().save(folder)
