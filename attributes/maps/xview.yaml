# xView (Lam et al., 2018). Model-written from the class names; whatever is not listed is unknown.
classes:
  Fixed-wing Aircraft: Plane
  Small Aircraft: Plane
  Passenger/Cargo Plane: Plane
  Helicopter: Helicopter

  Passenger Vehicle: Vehicle
  Small Car: Vehicle + Small Passenger Car + Small Civilian Vehicle
  Bus: Vehicle + Bus + Large Civilian Vehicle
  Pickup Truck: Vehicle + Pick-up + Small Civilian Vehicle
  Utility Truck: Vehicle
  Truck: Vehicle  # the parent of pick-ups too, whose Usage is not Truck
  Cargo Truck: Vehicle + Cargo Truck + Truck
  Truck Tractor: Vehicle + Truck Tractor + Truck
  Truck Tractor w/ Box Trailer: Vehicle + Truck
  Truck Tractor w/ Flatbed Trailer: Vehicle + Truck
  Truck Tractor w/ Liquid Tank: Vehicle + Truck
  Trailer: Vehicle
  Crane Truck: Vehicle
  Dump Truck: Vehicle + Dump Truck + Truck
  Haul Truck: Vehicle + Dump Truck
  Cement Mixer: Vehicle
  Engineering Vehicle: Vehicle + Engineering Vehicle
  Reach Stacker: Vehicle + Engineering Vehicle
  Straddle Carrier: Vehicle + Engineering Vehicle
  Mobile Crane: Vehicle + Engineering Vehicle
  Scraper/Tractor: Vehicle + Engineering Vehicle
  Front loader/Bulldozer: Vehicle + Engineering Vehicle
  Ground Grader: Vehicle + Engineering Vehicle
  Excavator: Vehicle + Excavator + Engineering Vehicle

  Maritime Vessel: Ship
  Motorboat: Ship + Motorboat + Civilian Ship
  Sailboat: Ship + Civilian Ship
  Tugboat: Ship + Tugboat + Engineering Ship
  Barge: Ship + Barge
  Fishing Vessel: Ship + Fishing Vessel + Civilian Ship
  Ferry: Ship + Passenger Ship + Civilian Ship
  Yacht: Ship + Civilian Ship + Yacht
  Container Ship: Ship + Cargo Ship + Commercial Ship + Container Ship
  Oil Tanker: Ship + Cargo Ship + Commercial Ship + Liquid Cargo Ship

  Railway Vehicle: Railway vehicle
  Passenger Car: Railway vehicle  # a coach, not a motor car
  Cargo/Container Car: Railway vehicle
  Flat Car: Railway vehicle
  Tank car: Railway vehicle
  Locomotive: Railway vehicle

  Building: Building
  Hut/Tent: Building
  Shed: Building
  Aircraft Hangar: Building
  Damaged Building: Building
  Facility: Building
  Construction Site: Construction site
  Container Crane: Container crane
  Helipad: Helipad
  Pylon: Pylon
  Shipping Container: Shipping container
  Shipping container lot: Shipping container lot
  Storage Tank: Storage tank
  Tower: Tower
  Tower crane: Tower crane
  Vehicle Lot: Vehicle lot

# The names that xView's YOLO conversions give to five of the classes.
aliases:
  Cargo Plane: Passenger/Cargo Plane
  Truck w/Box: Truck Tractor w/ Box Trailer
  Truck w/Flatbed: Truck Tractor w/ Flatbed Trailer
  Truck w/Liquid: Truck Tractor w/ Liquid Tank
  Cargo Car: Cargo/Container Car
