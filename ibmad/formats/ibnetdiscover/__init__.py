"""The topology format of ibnetdiscover, which this project calls a dump."""
