"""Everything that training changes, and the step that changes it."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter

import torch
from torch import Tensor, nn

from dranmodel import workers
from dranmodel.precision import autocast
from dranmodel.replay import Replay
from dranmodel.training.objective import Batch, Objective, Phase


def _average_over_workers(tensors: list[Tensor]) -> None:
    """One exchange per phase. Unlike DDP, it puts no limit on how often a network runs in a step."""
    if workers.count() > 1:
        flat = torch.cat([tensor.flatten() for tensor in tensors]).div_(workers.count())
        workers.add_up(flat)
        for tensor, mean in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(mean.view(tensor.shape))


def tensors_below(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def averaged_weights(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The model within a learner's state."""
    return tensors_below("average.", state)


def adversaries(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The discriminators within a learner's state."""
    return {name: own for name, own in tensors_below("networks.", state).items() if name.startswith("discriminator.")}


class Learner:
    def __init__(self, objective: Objective, device: torch.device, dtype: torch.dtype, average_decay: float) -> None:
        self.objective, self.device, self.dtype, self.average_decay = objective, device, dtype, average_decay
        for networks in (objective.networks, objective.frozen):
            networks.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimisers = {name: objective.optimiser(name) for name in objective.networks}
        product = next(iter(objective.networks.values()))
        self.average = copy.deepcopy(product).requires_grad_(False).eval()
        self._averaged_pair = [[part.detach() for part in own.parameters()] for own in (self.average, product)]
        self._product = product
        self.steps_done = 0
        self.replay: Replay | None = None
        # Once a loss or gradient is not finite, fused optimisers skip every update; the host finds out later.
        self._halted = torch.zeros((), device=device)
        for optimiser in self.optimisers.values():
            optimiser.found_inf = self._halted  # type: ignore[attr-defined]

    def accelerate(self, compiled: bool, replayed: bool) -> None:
        """Before the first step. Neither changes it beyond rounding."""
        if compiled:
            torch._dynamo.config.suppress_errors = True  # Without a C compiler, say, it warns and runs uncompiled.
            torch._functorch.config.backward_pass_autocast = "off"  # As `_backward` runs it
            for path in self.objective.compiled:
                owner, _, name = path.rpartition(".")
                module = attrgetter(owner)(self.objective)
                setattr(module, name, torch.compile(getattr(module, name), dynamic=False))
        if replayed and self.device.type == "cuda" and workers.count() == 1:
            self.replay = Replay(self.device)
            for group in (group for optimiser in self.optimisers.values() for group in optimiser.param_groups):
                group["capturable"] = True

    def _learn(self, parts: Sequence[Batch]) -> dict[str, Tensor]:
        if self.replay:
            self.objective.networks.zero_grad()  # A failed recording leaves gradients that were never computed.
        on_device = [part.to(self.device) for part in parts]
        phases = self._in_parts(on_device) if len(parts) > 1 else map(self._backward, self._phases(on_device[0]))
        return {name: value for phase in phases for name, value in self._update(phase).items()}

    def step(self, *parts: Batch) -> dict[str, Tensor]:
        """Update every network once, from a batch or its equal parts. The losses and norms stay on the device."""
        values = self.replay(self._learn, parts) if self.replay else self._learn(parts)
        self.steps_done += 1
        # The decay rises with the step, so a short run is not dominated by its random start.
        decay = min(self.average_decay, self.steps_done / (self.steps_done + 9))
        torch._foreach_lerp_(self._averaged_pair[0], self._averaged_pair[1], 1 - decay)
        return values

    def _phases(self, batch: Batch) -> Iterator[Phase]:
        phases = self.objective.phases(batch)
        while True:
            with autocast(self.device, self.dtype):
                phase = next(phases, None)
            if phase is None:
                return
            yield phase

    def _backward(self, phase: Phase, share: float = 1) -> Phase:
        """Add a share of the phase's gradients to its network's. Gives that share of its losses."""
        losses = share * torch.stack([loss.float() for loss in phase.losses.values()])
        losses.sum().backward(inputs=list(self.objective.networks[phase.network].parameters()))
        return phase._replace(losses=dict(zip(phase.losses, losses.detach().unbind(), strict=True)))

    def _in_parts(self, parts: Sequence[Batch]) -> Iterator[Phase]:
        """Only one part's graph is held at a time, so each phase runs the earlier ones again.

        Spectral norm moves its buffers at every pass. They are put back, so that each part meets the same networks.
        """
        buffers = [buffer.data for buffer in self.objective.networks.buffers()]
        starts: list[list[Tensor]] = []  # The buffers as each phase began

        def latest_phase(part: Batch) -> Phase:
            phases = self._phases(part)
            for start in starts:
                for buffer, value in zip(buffers, start, strict=True):
                    buffer.copy_(value)
                phase = next(phases)
            return self._backward(phase, 1 / len(parts))

        for _ in self.objective.networks:
            starts.append([buffer.clone() for buffer in buffers])
            done = [latest_phase(part) for part in parts]
            sums = {name: torch.stack([own.losses[name] for own in done]).sum() for name in done[0].losses}
            yield done[0]._replace(losses=sums)

    def _update(self, phase: Phase) -> dict[str, Tensor]:
        parameters = self.objective.networks[phase.network].parameters()
        losses = torch.stack(list(phase.losses.values()))
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        _average_over_workers([losses, *gradients])
        values = torch.cat([losses, torch.stack([nn.utils.get_total_norm(gradients, foreach=True), losses.sum()])])
        self._halted.masked_fill_(~values.isfinite().all(), 1)
        self.optimisers[phase.network].step()
        self.optimisers[phase.network].zero_grad()
        names = (f"{phase.network}/{name}" for name in (*phase.losses, "gradient_norm", "total"))
        return dict(zip(names, values.unbind(), strict=True))

    def settle_average(self, batches: Iterable[Batch]) -> None:
        """Only weights are averaged. Buffers are made afresh, so they cannot depend on when this was last done."""
        with torch.no_grad(), autocast(self.device, self.dtype):
            for own, current in zip(self.average.buffers(), self._product.buffers(), strict=True):
                own.copy_(current)
            self.objective.calibrate(self.average, (batch.to(self.device) for batch in batches))

    def state(self) -> dict[str, Tensor]:
        tensors = self.objective.networks.state_dict(prefix="networks.") | self.average.state_dict(prefix="average.")
        for name, parameter, optimiser in self._parameters():
            tensors |= {f"optimiser.{name}.{key}": value for key, value in optimiser.state.get(parameter, {}).items()}
        return tensors | {"steps_done": torch.tensor(self.steps_done)}

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        self.objective.networks.load_state_dict(tensors_below("networks.", tensors))
        self.average.load_state_dict(averaged_weights(tensors))
        for name, parameter, optimiser in self._parameters():
            # Fused kernels walk memory, so a moment needs its parameter's layout, which the file does not keep.
            optimiser.state[parameter] = {
                key: value.to(self.device, copy=True) if key == "step" else torch.empty_like(parameter).copy_(value)
                for key, value in tensors_below(f"optimiser.{name}.", tensors).items()
            }
        self.steps_done = int(tensors["steps_done"])

    def _parameters(self) -> list[tuple[str, nn.Parameter, torch.optim.Optimizer]]:
        return [
            (name, parameter, self.optimisers[network])
            for network, module in self.objective.networks.items()
            for name, parameter in module.named_parameters(prefix=network)
        ]
