"""The benchmark. Its lab of ibsim and OpenSM is the tests', in tests/support/."""
