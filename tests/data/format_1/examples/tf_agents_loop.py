"""Learns CartPole in an ordinary TF-Agents loop: a driver, Reverb replay buffers and agent.train.

python examples/tf_agents_loop.py acer
"""

import argparse

import reverb
import tensorflow as tf
from tf_agents.drivers.py_driver import PyDriver
from tf_agents.metrics.py_metrics import AverageReturnMetric
from tf_agents.policies.py_tf_eager_policy import PyTFEagerPolicy
from tf_agents.replay_buffers.reverb_replay_buffer import ReverbReplayBuffer
from tf_agents.replay_buffers.reverb_utils import ReverbTrajectorySequenceObserver
from tf_agents.utils import common, nest_utils

from acer_tf import AcerAgent
from impala_tf import ImpalaAgent
from rl_core import LocalServer
from rl_core.adapters import load_environment
from rnd_tf import RndAgent

AGENTS = {"impala": ImpalaAgent, "acer": AcerAgent, "rnd": RndAgent}
ENVIRONMENTS, ITERATIONS = 16, 1000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("algorithm", choices=AGENTS)
parser.add_argument("--target", type=float, default=475, help="Stop at this mean of the last 20 episodes.")
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()
replay_updates = 4 if arguments.algorithm == "acer" else 0

env = load_environment("CartPole-v1", ENVIRONMENTS, seed=ENVIRONMENTS * arguments.seed)
agent = AGENTS[arguments.algorithm](
    env.time_step_spec(),
    env.action_spec(),
    anneal_steps=ITERATIONS * (1 + replay_updates),
    seed=arguments.seed,
)
train, length = common.function(agent.train), agent.train_sequence_length

tables = [reverb.Table.queue("fresh", 10 * ENVIRONMENTS)]
if replay_updates:
    uniform, fifo = reverb.selectors.Uniform(), reverb.selectors.Fifo()
    tables.append(reverb.Table("replay", uniform, fifo, 2500, reverb.rate_limiters.MinSize(1)))
names = [table.name for table in tables]
server = LocalServer(tables)  # A reverb.Server that other hosts cannot reach.
batches = {}
for name in names:
    buffer = ReverbReplayBuffer(agent.collect_data_spec, name, length, server.address)
    # Without a single pass, idle readers would keep items of the queue, and a batch would never fill.
    batches[name] = iter(buffer.as_dataset(ENVIRONMENTS, single_deterministic_pass=name == "fresh"))
# Sequences run on across episodes, and each begins with the last row of the one before.
writers = [
    ReverbTrajectorySequenceObserver(server.client, names, length, stride_length=length - 1)
    for _ in range(ENVIRONMENTS)
]
score = AverageReturnMetric(buffer_size=20, batch_size=ENVIRONMENTS)


def observe(trajectories):
    trajectories = tf.nest.map_structure(
        lambda field: field.numpy() if tf.is_tensor(field) else field, trajectories
    )
    score(trajectories)
    for writer, row in zip(writers, nest_utils.unstack_nested_arrays(trajectories), strict=True):
        writer(row)


policy = PyTFEagerPolicy(agent.collect_policy, use_tf_function=True, batch_time_steps=False)
driver = PyDriver(env, policy, [observe], max_steps=1)
time_step, state = driver.run(env.reset(), policy.get_initial_state(ENVIRONMENTS))
while score.result() < arguments.target and agent.train_step_counter < ITERATIONS * (1 + replay_updates):
    for _ in range(length - 1):
        time_step, state = driver.run(time_step, state)
    for writer in writers:
        writer.flush()
    for name in ["fresh"] + ["replay"] * replay_updates:
        experience, _ = next(batches[name])
        train(experience)

steps = int(agent.train_step_counter) // (1 + replay_updates) * ENVIRONMENTS * (length - 1)
print(f"Mean return: {score.result():.1f} after {steps:,} steps")
for writer in writers:
    writer.close()
batches.clear()  # Stopping the server would not release a sampler that waits on it.
server.close()
