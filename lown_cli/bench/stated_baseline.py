"""Stock transformers Llama, run as the LOWN authors' release runs it.

That is one item and one pass at a time, with a dense all-zero mask and a float64 softmax. It has no
other handicap: the same weights and tower, SDPA attention, and the head on the answer's rows only.
"""

import torch
from transformers import LlamaConfig, LlamaForCausalLM
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

from lown_cli.decoding.passes import Pass, Prediction
from lown_cli.engine.flops import Cost, view_flops
from lown_cli.engine.job import Job
from lown_cli.models.llada_v import LLADA_V
from lown_cli.models.network import Network


class StatedBaseline:
    def __init__(self, network: Network, suppressed: list[int]) -> None:
        self.executed_flops = 0
        self.network, self._suppressed = network, suppressed
        config = network.config
        llama_config = LlamaConfig(
            vocab_size=network.backbone.vocabulary,
            hidden_size=config.width,
            intermediate_size=config.mlp_width,
            num_hidden_layers=config.layers,
            num_attention_heads=config.heads,
            rms_norm_eps=config.norm_eps,
            rope_parameters={"rope_type": "default", "rope_theta": config.rope_theta},
            attn_implementation="sdpa",
        )
        with torch.device("meta"):
            self._llama = LlamaForCausalLM(llama_config).eval()
        tensors = dict(network.stored_tensors(LLADA_V))
        self._llama.load_state_dict(
            {name: tensors[name] for name in self._llama.state_dict()}, assign=True
        )
        self._llama.model.rotary_emb = LlamaRotaryEmbedding(llama_config).to(network.device)

    @torch.inference_mode()
    def run(self, job: Job) -> None:
        vision, (picture,) = self.network.vision, job.pictures
        features = vision.tower(torch.from_numpy(picture.pixels).to(self.network.device))
        visual = vision.layout.arrange(picture, vision.projector(features), vision.newline)
        self.executed_flops += len(picture.pixels) * view_flops(self.network)
        replies = None
        try:
            while True:
                passes = job.decoder.send(replies)  # type: ignore[arg-type]
                replies = tuple(self._predict(job, visual, request) for request in passes)
        except StopIteration:
            return

    def _predict(self, job: Job, visual: torch.Tensor, request: Pass) -> Prediction:
        device, length = visual.device, len(request.tokens)
        before, after = (
            self._llama.model.embed_tokens(torch.tensor(ids, device=device))
            for ids in (job.prompt[0], [*job.prompt[1], *request.tokens])
        )
        positions = torch.arange(len(before) + len(visual) + len(after), device=device)
        if not request.full:
            positions = torch.cat([positions[: len(before)], positions[-len(after) :]])
        rows = torch.cat([before, visual, after] if request.full else [before, after])
        logits = self._llama(
            inputs_embeds=rows[None],
            position_ids=positions[None],
            attention_mask=rows.new_zeros(1, 1, len(rows), len(rows)),
            use_cache=False,
            logits_to_keep=length,
        ).logits[0]
        logits[:, self._suppressed] = -torch.inf
        confidence, tokens = logits.double().softmax(-1).max(-1)
        self.executed_flops += Cost.of(self.network).reported(len(rows), len(rows), length)
        return Prediction(dict(enumerate(tokens.tolist())), dict(enumerate(confidence.tolist())))
