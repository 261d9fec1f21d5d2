"""lown as a model of lmms-eval. Only `model` needs lmms-eval in order to be imported."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lmms_eval.models.registry_v2 import ModelManifest


def manifest() -> "ModelManifest":
    """The entry point. lmms-eval calls it on every start, whichever model it runs."""
    from lmms_eval.models.registry_v2 import ModelManifest

    return ModelManifest(model_id="lown", simple_class_path=f"{__name__}.model.Lown")
