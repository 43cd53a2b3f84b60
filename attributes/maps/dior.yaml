# DIOR (Li et al., 2020). Model-written from the class names, which say nothing about attributes.
classes:
  airplane: Plane
  ship: Ship
  vehicle: Vehicle
  airport: Airport
  baseballfield: Baseball diamond
  basketballcourt: Basketball court
  bridge: Bridge
  chimney: Chimney
  dam: Dam
  Expressway-Service-area: Expressway service area
  Expressway-toll-station: Expressway toll station
  golffield: Golf field
  groundtrackfield: Ground track field
  harbor: Harbor
  overpass: Overpass
  stadium: Stadium
  storagetank: Storage tank
  tenniscourt: Tennis court
  trainstation: Train station
  windmill: Windmill
