"""Tells the user what start-up saw in the environment, and what it chose to do with it."""

import collections
from collections.abc import Iterator

from rl_core.environments import nests
from rl_core.environments.action_specs import BoxActions, LeafActions, parts_of
from rl_core.environments.layout import interpreted, needs_scale
from rl_core.environments.observation_specs import ObservationSpec
from rl_core.networks.body import picture_leaves
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.networks.user_torsos import layers_with_training_mode, takes_whole_nest
from rl_core.settings.training import NetworkSettings, RewardSettings, TrainingSettings


def describe_choices(network: PolicyNetwork, settings: TrainingSettings) -> Iterator[str]:
    """Yields a line for each leaf of the observation and of the action, one on rewards, and any warnings."""
    spec, model, torso = network.spec, settings.model, network.body.torsos[0]
    seen = interpreted(spec.observation, model)
    pictures = picture_leaves(seen, model)
    for path, leaf in seen.inputs:
        encoder = "mlp" if pictures and leaf not in pictures else model.network
        if seen.leaves and ":" in (model.network or ""):
            encoder = f"{encoder}, {'within the nest' if takes_whole_nest(torso) else 'without the nest'}"
        yield f"{nests.name_of('Observation', path)}: {', '.join(_reading(leaf, model))}, into {encoder}"
    yield from (note for note in spec.notes if not note.startswith("Warning"))
    for part in parts_of(spec.action):
        is_masked = seen.mask_leaves and part.spec.counts
        yield f"{nests.name_of('Action', part.path)}: {_head(part.spec)}{', masked' if is_masked else ''}"
    yield f"Rewards: {', then '.join(_reward_steps(settings.rewards)) or 'as they are'}"
    if count := settings.environment.env_processes:
        yield f"Environments step in worker processes (--env_processes={count}), and print to libraries.log."
    if kinds := layers_with_training_mode(torso):
        yield (
            "Warning: the torso always runs with training=False, so that acting and learning compute one "
            f"policy. That affects its {', '.join(kinds)}: dropout and noise are off, and batch statistics "
            "never move. LayerNormalization and regularisers do work."
        )
    yield from (note for note in spec.notes if note.startswith("Warning"))


def _reading(leaf: ObservationSpec, model: NetworkSettings) -> Iterator[str]:
    if leaf.is_categorical:
        yield (
            "one-hot of "
            f"{' + '.join(str(len(v)) for v in leaf.each_categories[:8] or [leaf.categories or ()])}"
            + (" and more" * (len(leaf.each_categories) > 8))
        )
    else:
        yield f"{leaf.shape} {leaf.dtype.name}"
    if leaf.is_frame_stack:
        yield "a stack of halved frames" if leaf.is_halved else "a stack of frames"
    elif leaf.picture_shape and leaf.channels:
        layout = "channels last" if leaf.channels[-1] == len(leaf.shape) - 1 else "channels first"
        guess = " (a guess, which --observation_layout overrides)" * (model.observation_layout is None)
        yield f"{'a stack of frames with ' * (len(leaf.channels) > 1)}{layout}{guess}"
    if model.normalise_observations != "off":
        yield "standardised as pixels" if leaf.divisor == 255 else "standardised"
    elif not leaf.is_categorical:
        flag = " (--observation_scale)" * needs_scale(leaf)
        yield f"{'not scaled' if leaf.divisor == 1 else f'scaled by 1/{leaf.divisor}'}{flag}"


def _head(spec: LeafActions) -> str:
    if isinstance(spec, BoxActions):
        bounds = "all" if spec.bounded.all() else int(spec.bounded.sum()) or "none"
        return f"a Gaussian of size {spec.size}, with {bounds} of its entries scaled to their bounds"
    if len(spec.counts) == 1:
        return f"a softmax over {spec.counts[0]}"
    sizes = collections.Counter(spec.counts)
    return "independent softmaxes, " + " and ".join(f"{n} over {count}" for count, n in sizes.items())


def _reward_steps(settings: RewardSettings) -> Iterator[str]:
    if settings.reward_clipping != "none":
        yield "clipped to ±1" if settings.reward_clipping == "unit" else "squashed asymmetrically"
    if settings.normalise_rewards:
        yield "divided by the running deviation of the discounted return"
    if settings.reward_scale != 1:
        yield f"multiplied by {settings.reward_scale:g}"
