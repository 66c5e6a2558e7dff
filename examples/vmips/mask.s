; if (X[i] != 0) X[i] -= Y[i]
        LV       V1,Rx
        LV       V2,Ry
        L.D      F0,#0
        SNEVS.D  V1,F0
        SUBVV.D  V1,V1,V2       ; the zeros stay
        CVM
        SV       V1,Rx
