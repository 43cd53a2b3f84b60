# FAIR1M (Sun et al., 2022). Model-written from the class names; whatever is not listed is unknown.
classes:
  Boeing737: &twinjet Plane + Airline Aircraft + Commercial Aircraft + Jet + Twin-engine + Beneath the wings + Swept wing
  Boeing747: Plane + Airline Aircraft + Commercial Aircraft + Jet + Four-engine + Beneath the wings + Swept wing
  Boeing777: *twinjet
  Boeing787: *twinjet
  ARJ21: Plane + Airline Aircraft + Commercial Aircraft + Jet + Twin-engine + Rear fuselage + Swept wing
  C919: *twinjet
  A220: *twinjet
  A321: *twinjet
  A330: *twinjet
  A350: *twinjet
  other-airplane: Plane

  Passenger Ship: Ship + Passenger Ship + Civilian Ship
  Motorboat: Ship + Motorboat + Civilian Ship
  Fishing Boat: Ship + Fishing Vessel + Civilian Ship
  Tugboat: Ship + Tugboat + Engineering Ship
  Engineering Ship: Ship + Engineering Ship
  Liquid Cargo Ship: Ship + Cargo Ship + Commercial Ship + Liquid Cargo Ship
  Dry Cargo Ship: Ship + Cargo Ship + Commercial Ship + Dry Cargo Ship
  Warship: Ship + Military Ship
  other-ship: Ship

  Small Car: Vehicle + Small Passenger Car + Small Civilian Vehicle
  Van: Vehicle + Van + Small Civilian Vehicle
  Bus: Vehicle + Bus + Large Civilian Vehicle
  Cargo Truck: Vehicle + Cargo Truck + Truck
  Dump Truck: Vehicle + Dump Truck + Truck
  Truck Tractor: Vehicle + Truck Tractor + Truck
  Tractor: Vehicle + Tractor + Engineering Vehicle
  Excavator: Vehicle + Excavator + Engineering Vehicle
  Trailer: Vehicle
  other-vehicle: Vehicle

  Baseball Field: Baseball diamond
  Basketball Court: Basketball court
  Football Field: Soccer ball field
  Tennis Court: Tennis court
  Roundabout: Roundabout
  Intersection: Intersection
  Bridge: Bridge
