"""Prints IMPALA's frames/s on Pong with `shallow`, under each bonus and under none.

python -m benchmarks.bonus_cost

Other flags go to the trainer. Keep the machine idle.
"""

import statistics

from benchmarks.speed import in_rounds, summary, timing_parser
from benchmarks.tables import markdown_table
from rl_core.settings.bonus import BONUSES

_WORK = ("--flagfile=atari.flags", "--network=shallow", "--warm_up_steps=20")


def main() -> None:
    parser = timing_parser(__doc__)
    parser.add_argument("--bonuses", default=",".join(name for name in BONUSES if name != "none"))
    arguments, flags = parser.parse_known_args()
    names = ["none", *arguments.bonuses.split(",")]
    variants = {name: [*_WORK, f"--bonus={name}", *flags] for name in names}
    speeds = in_rounds("impala", variants, arguments.rounds, arguments.seconds)
    plain = statistics.median(speeds["none"])
    rows = [[name, summary(own), f"{1 - statistics.median(own) / plain:.0%}"] for name, own in speeds.items()]
    print(markdown_table(["Bonus", "Frames/s", "Cost"], rows))


if __name__ == "__main__":
    main()
