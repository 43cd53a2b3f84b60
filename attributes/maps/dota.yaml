# DOTA v1.0 to v2.0 (Xia et al., 2018). Model-written from the class names.
# A vehicle's size alone does not settle its Usage, so no class has attributes.
classes:
  plane: Plane
  ship: Ship
  small-vehicle: Vehicle
  large-vehicle: Vehicle
  airport: Airport
  baseball-diamond: Baseball diamond
  basketball-court: Basketball court
  bridge: Bridge
  container-crane: Container crane
  ground-track-field: Ground track field
  harbor: Harbor
  helicopter: Helicopter
  helipad: Helipad
  roundabout: Roundabout
  soccer-ball-field: Soccer ball field
  storage-tank: Storage tank
  swimming-pool: Swimming pool
  tennis-court: Tennis court
