"""PPO with random network distillation (Burda et al., 2018), and the samplers of Vis (2023)."""
