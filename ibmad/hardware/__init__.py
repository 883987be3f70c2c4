"""Procedures for vendor registers: their carriers, the inventory and cable modules.

The layouts are confirmed by mstflint's databases, but not what firmware does with them. ibmad assumes that:

- Firmware answers a request for block 0 alone, although mlxlink always asks for block 1 too.
- It accepts an IB port's number in place of a local port (`pnat` 1), as the database says.
- A reply repeats the group or page that was asked for. One that does not is refused.
- An adapter's LID selects the port whose module PMLP gives. On XDR, `plane_ind` selects the plane and its lane.
- The unit of optical power can be told from the size of the numbers.
- On switches of one board and firmware, a local port with the same module and lanes has the same IB port and label.
- The uptime counts seconds, and only a split-ready switch, or one of unknown panel, splits a port without a restart.
- MLCR and MPEIN are answered by MAD, an unmanaged switch blinks, and an index chooses among Socket Direct's links.

It is not known which firmware has the carrier that PPCNT and PDDR need, whether links with retransmission fill in the
standard RS-FEC counters, or which chips count effective errors as symbol errors. The order of carriers is untested.
Diagnoses 62 to 66, 69, 70 and 1060 to 1063, FEC modes 16 to 18 and link-down reasons above 40 come from a newer
database than the tests read. Port labels follow the formulas in mlxlink's source.
"""
