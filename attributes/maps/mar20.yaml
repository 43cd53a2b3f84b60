# MAR20 (Yu et al., 2023). Model-written from the aircraft types, which are themselves second-hand.
# Whatever is not listed is unknown.
classes:
  # Su-35
  A1: Plane + Military Aircraft + Fighter + Jet + Twin-engine + Rear fuselage + Swept wing
  # C-130
  A2: Plane + Military Aircraft + Transport Aircraft + Propeller + Four-engine + Beneath the wings + Straight wing
  # C-17
  A3: Plane + Military Aircraft + Transport Aircraft + Jet + Four-engine + Beneath the wings + Swept wing
  # C-5
  A4: Plane + Military Aircraft + Transport Aircraft + Jet + Four-engine + Beneath the wings + Swept wing
  # F-16: a cropped delta, between two wing values
  A5: Plane + Military Aircraft + Fighter + Jet + One-engine + Rear fuselage
  # Tu-160
  A6: Plane + Military Aircraft + Bomber + Jet + Four-engine + At wing roots and lower fuselage + Variable-sweep wing
  # E-3
  A7: Plane + Military Aircraft + Airborne Early Warning Aircraft + Jet + Four-engine + Beneath the wings + Swept wing
  # B-52
  A8: Plane + Military Aircraft + Bomber + Jet + Eight-engine + Beneath the wings + Swept wing
  # P-3C: its nacelles sit on the wing, neither above nor beneath
  A9: Plane + Military Aircraft + Anti-Submarine Warfare Aircraft + Propeller + Four-engine + Straight wing
  # B-1B
  A10: Plane + Military Aircraft + Bomber + Jet + Four-engine + At wing roots and lower fuselage + Variable-sweep wing
  # E-8: ground surveillance has no Purpose value
  A11: Plane + Military Aircraft + Jet + Four-engine + Beneath the wings + Swept wing
  # Tu-22M
  A12: Plane + Military Aircraft + Bomber + Jet + Twin-engine + Rear fuselage + Variable-sweep wing
  # F-15: a cropped delta
  A13: Plane + Military Aircraft + Fighter + Jet + Twin-engine + Rear fuselage
  # KC-135
  A14: Plane + Military Aircraft + Aerial Support Aircraft + Jet + Four-engine + Beneath the wings + Swept wing
  # F-22
  A15: Plane + Military Aircraft + Fighter + Jet + Twin-engine + Rear fuselage + Swept diamond-like wing
  # F/A-18: a trapezoidal wing
  A16: Plane + Military Aircraft + Fighter + Jet + Twin-engine + Rear fuselage
  # Tu-95
  A17: Plane + Military Aircraft + Bomber + Propeller + Four-engine + Beneath the wings + Swept wing
  # KC-10: three engines, one of them in the tail
  A18: Plane + Military Aircraft + Aerial Support Aircraft + Jet + Swept wing
  # Su-34: a fighter-bomber
  A19: Plane + Military Aircraft + Jet + Twin-engine + Rear fuselage + Swept wing
  # Su-24: called a bomber or an attack aircraft
  A20: Plane + Military Aircraft + Jet + Twin-engine + Rear fuselage + Variable-sweep wing
