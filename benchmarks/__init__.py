"""The benchmark, and the lab of ibsim and OpenSM that it shares with the tests."""
