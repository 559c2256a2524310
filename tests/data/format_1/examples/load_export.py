"""Plays an episode with an export, using nothing of this project. It suits any environment but Atari.

python examples/load_export.py runs/cartpole/export
"""

import json
import sys
from pathlib import Path

import gymnasium
import tensorflow as tf

folder = Path(sys.argv[1])
expected = json.loads((folder / "preprocessing.json").read_text())
model = tf.saved_model.load(str(folder))
serve = model.signatures["serving_default"]
inputs = serve.structured_input_signature[1]

env = gymnasium.make(
    expected["protocol"]["env"], max_episode_steps=expected["protocol"]["max_episode_frames"]
)
observation, _ = env.reset(seed=0)
# A feed-forward policy takes the observation alone.
known = {
    "is_first": True,
    "prev_action": env.action_space.sample(),
    "reward": 0.0,
    "state": [0.0] * expected["state_size"],
}
score, done = 0.0, False
while not done:
    known["observation"] = observation
    outputs = serve(**{name: tf.cast([known[name]], spec.dtype) for name, spec in inputs.items()})
    action = outputs["greedy_action"][0].numpy()
    observation, reward, terminated, truncated, _ = env.step(action)
    known = {
        "is_first": False,
        "prev_action": action,
        "reward": reward,
        "state": outputs.get("state", [[]])[0],
    }
    score, done = score + reward, terminated or truncated
print(f"Return: {score:.1f}")
