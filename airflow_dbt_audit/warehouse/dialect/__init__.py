"""How each warehouse's SQL, types, names and catalog differ. One package per warehouse; no I/O."""
