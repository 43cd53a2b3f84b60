# HRSC2016 (Liu et al., 2017). Model-written from the class names; whatever is not listed is unknown.
# The classes mix levels of detail, so a coarse one says little.
classes:
  ship: Ship
  warcraft: Ship + Military Ship
  merchant ship: Ship

  aircraft carrier: &carrier Ship + Aircraft Carrier + Military Ship
  Nimitz: *carrier
  Enterprise: *carrier
  Kitty Hawk: *carrier
  Kuznetsov: *carrier
  Ford: *carrier
  Midway: *carrier
  Invincible: *carrier
  Whidbey Island: &amphibious Ship + Amphibious Ship + Military Ship
  San Antonio: *amphibious
  Austin: *amphibious
  Tarawa: *amphibious
  Arleigh Burke: Ship + Destroyer + Military Ship
  Perry: Ship + Frigate + Military Ship
  Ticonderoga: Ship + Cruiser + Military Ship
  Abukuma: Ship + Military Ship  # a destroyer escort, also called a frigate
  Blue Ridge: Ship + Commander + Military Ship
  submarine: Ship + Submarine + Military Ship
  medical: Ship + Medical Ship + Military Ship

  container: Ship + Cargo Ship + Commercial Ship + Container Ship
  container ship: Ship + Cargo Ship + Commercial Ship  # a second id of that name, which may be any freighter
  car carrier: Ship + Cargo Ship + Commercial Ship + RoRo
  cruise: Ship + Passenger Ship + Civilian Ship + Cruise Ship
  yacht: Ship + Civilian Ship + Yacht
  hovercraft: Ship

  # Ids without a usable name.
  100000019: Ship
  100000021: Ship
  100000023: Ship
  100000028: Ship
