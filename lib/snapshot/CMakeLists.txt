memprof_folder(snapshot USES arch base heap inject process recording ruby tables walker_blob)
