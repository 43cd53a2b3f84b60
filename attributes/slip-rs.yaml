# The attribute dictionary of SLIP-RS (arXiv 2605.23144, Tables 7 to 9).
# Ten-engine, Test ship and Training ship are in the authors' code only.
categories:
  Plane:
    Purpose:
      - Aerial Support Aircraft
      - Airborne Early Warning Aircraft
      - Airline Aircraft
      - Anti-Submarine Warfare Aircraft
      - Attack aircraft
      - Bomber
      - Chartered aircraft
      - Fighter
      - Trainer
      - Transport Aircraft
    Usage: [Civilian Aircraft, Commercial Aircraft, Military Aircraft]
    Engine position:
      - Above the wings
      - At wing roots and lower fuselage
      - Beneath the wings
      - Embedded within wing
      - On the nose
      - Rear fuselage
    Wing configuration:
      - Flying wing
      - Straight wing
      - Swept delta wing
      - Swept diamond-like wing
      - Swept wing
      - Swept, variable-sweep wing
    Number of engines: [One-engine, Twin-engine, Four-engine, Eight-engine, Ten-engine]
    Propulsion type: [Jet, Propeller]
  Ship:
    Purpose:
      - Aircraft Carrier
      - Amphibious Ship
      - Auxiliary Ship
      - Cargo Ship
      - Commander
      - Cruiser
      - Destroyer
      - Fishing Vessel
      - Frigate
      - Landing
      - Medical Ship
      - Military Transport Ship
      - Motorboat
      - Passenger Ship
      - Patrol
      - Submarine
      - Test ship
      - Training ship
      - Tugboat
    Usage: [Civilian Ship, Commercial Ship, Engineering Ship, Military Ship]
    Subcat: [Barge, Container Ship, Cruise Ship, Dry Cargo Ship, Liquid Cargo Ship, RoRo, Yacht]
  Vehicle:
    Purpose: [Bus, Cargo Truck, Dump Truck, Excavator, Pick-up, Small Passenger Car, Tractor, Truck Tractor, Van]
    Usage: [Engineering Vehicle, Large Civilian Vehicle, Small Civilian Vehicle, Truck]

  # Categories without attributes, which the bundled class maps use.
  Airport:
  Baseball diamond:
  Basketball court:
  Bridge:
  Building:
  Chimney:
  Construction site:
  Container crane:
  Dam:
  Expressway service area:
  Expressway toll station:
  Golf field:
  Ground track field:
  Harbor:
  Helicopter:
  Helipad:
  Intersection:
  Overpass:
  Pylon:
  Railway vehicle:
  Roundabout:
  Shipping container:
  Shipping container lot:
  Soccer ball field:
  Stadium:
  Storage tank:
  Swimming pool:
  Tennis court:
  Tower:
  Tower crane:
  Train station:
  Vehicle lot:
  Windmill:

# Other spellings. Case, spacing and hyphens never matter, so "AerialSupport Aircraft" needs no entry.
aliases:
  Aircraft: Plane
  Airplane: Plane
  Harbour: Harbor
  Num of engines: Number of engines
  Number of engine: Number of engines
  Subcategory: Subcat
  One the nose: On the nose
  Single-engine: One-engine
  Two-engine: Twin-engine
  Delta wing: Swept delta wing
  Swept, high aspect-ratio wing: Swept wing
  Variable-sweep wing: Swept, variable-sweep wing

# Labels that read as "not known". The authors' files have Propeller as a Purpose as well as a Propulsion type.
unknown:
  Plane:
    Purpose: [Propeller]
