DATETIME_FORMAT = "Y-m-d H:i:s T"  # in the admin too, every time names its zone
