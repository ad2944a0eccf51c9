shelves:
  - fiction
  - atlases
