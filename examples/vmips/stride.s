; One load, at the stride in R2. Try --machine-file eight_banks.machine --reg R2=256.
        LVWS     V1,(Rx,R2)
