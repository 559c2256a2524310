"""The Reverb back end, which also connects a learner to actors on other machines."""
