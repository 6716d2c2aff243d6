mod conf/xprof.ini
