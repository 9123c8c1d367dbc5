/* The same work, however many threads share it. */
#include <omp.h>
#include <stdio.h>

int main(void) {
    double start = omp_get_wtime(), sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (long i = 1; i < 3000000000; i++) sum += 1.0 / i;
    printf("sum %f with %d threads in %f s\n", sum, omp_get_max_threads(), omp_get_wtime() - start);
}
