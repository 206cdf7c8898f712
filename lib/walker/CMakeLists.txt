memprof_blob(walker PARTS WALKER_BLOB=.text)
