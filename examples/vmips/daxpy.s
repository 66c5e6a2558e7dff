; Y = a * X + Y, for one vector. The names are left open, so they get seeded values.
        L.D      F0,a
        LV       V1,Rx
        MULVS.D  V2,V1,F0       ; a * X
        LV       V3,Ry
        ADDVV.D  V4,V2,V3
        SV       V4,Ry
