# SIMD (Haroon, Shahzad and Fraz, 2020). Model-written from the class names; whatever is not listed is unknown.
classes:
  airliner: Plane + Airline Aircraft + Commercial Aircraft + Jet + Swept wing
  chartered: Plane + Chartered aircraft + Civilian Aircraft + Jet + Swept wing
  trainer: Plane + Trainer + Civilian Aircraft + Propeller + Straight wing
  propeller: Plane + Propeller + Straight wing
  fighter: Plane + Fighter + Military Aircraft + Jet
  car: Vehicle + Small Passenger Car + Small Civilian Vehicle
  van: Vehicle + Van + Small Civilian Vehicle
  bus: Vehicle + Bus + Large Civilian Vehicle
  truck: Vehicle + Cargo Truck + Truck
  longvehicle: Vehicle + Cargo Truck + Truck
  stairtruck: Vehicle + Engineering Vehicle + no Purpose
  pushbacktruck: Vehicle + Engineering Vehicle + no Purpose
  other: Vehicle
  boat: Ship
  helicopter: Helicopter
