# NWPU VHR-10 (Cheng, Han et al., 2014). Model-written from the class names, which say nothing about attributes.
classes:
  airplane: Plane
  ship: Ship
  vehicle: Vehicle
  baseball diamond: Baseball diamond
  basketball court: Basketball court
  bridge: Bridge
  ground track field: Ground track field
  harbor: Harbor
  storage tank: Storage tank
  tennis court: Tennis court
