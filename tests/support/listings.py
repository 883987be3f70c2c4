"""One small fabric, as iblinkinfo and OpenSM list it."""

UP = "==( 4X        53.125 Gbps Active/  LinkUp)==>"
DISABLED = '==(                Down/Disabled)==>             [  ] "" ( )'

PLAIN = f"""\
CA: other mlx5_0:
      0x0000000000000031      3    1[  ] {UP}       1    3[  ] "leaf" ( )
Switch: 0x0000000000000010 leaf:
           1    1[  ] {UP}       2    1[  ] "host mlx5_0" ( )
           1    2[  ] {DISABLED}
           1    3[  ] {UP}       3    1[  ] "other mlx5_0" (Could be 12X )
CA: host mlx5_0:
      0x0000000000000021      2    1[  ] {UP}       1    1[  ] "leaf" ( )
"""
LINE = f"""\
0x0000000000000031 "  other mlx5_0"      3    1[  ] {UP}  0x0000000000000010      1    3[  ] "leaf" ( )
0x0000000000000010 "          leaf"      1    1[  ] {UP}  0x0000000000000021      2    1[  ] "host mlx5_0" ( )
0x0000000000000010 "          leaf"      1    2[  ] {DISABLED}
0x0000000000000010 "          leaf"      1    3[  ] {UP}  0x0000000000000031      3    1[  ] "other mlx5_0" ( )
0x0000000000000021 "   host mlx5_0"      2    1[  ] {UP}  0x0000000000000010      1    1[  ] "leaf" ( )
"""


def _end(kind, guid, port_guid, name, lid, number):
    guids = f"SystemGUID:{guid:016x} NodeGUID:{guid:016x} PortGUID:{port_guid:016x}"
    return f"{{ {kind} {guids} VenID:0002C9 DevID:0000 Rev:000000A1 {{{name}}} LID:{lid:04X} PN:{number:02X} }}"


_CABLES = [
    (_end("SW Ports:03", 0x10, 0x10, "leaf", 1, 1), _end("CA-SM Ports:01", 0x20, 0x21, "host mlx5_0", 2, 1)),
    (_end("SW Ports:03", 0x10, 0x10, "leaf", 1, 3), _end("CA Ports:01", 0x30, 0x31, "other mlx5_0", 3, 1)),
]
SUBNET_LST = "".join(f"{a} {b} PHY=4x LOG=ACT SPD=50\n" for a, b in _CABLES + [(b, a) for a, b in _CABLES])
