#pragma once

struct Particle {
    double mass;
    float position[2];
    unsigned char kind;
};
