/* Collectives. Their fields are the communicator, the root, the bytes, and a list of counts.
 *
 * MPI lets a rank pass anything for an argument that is not significant there, so only the
 * significant ones are looked at.
 */
#include "interpose.h"

/* The caller's place in the open call's communicator. */
static int own_rank;
static int member_count;

/* Puts the communicator and the root. False where the other arguments follow different rules. */
INLINE bool put_members(struct phrase *phrase, MPI_Comm comm, int root) {
    put_handle(phrase, comm);
    put(phrase, (uint64_t)root);
    if (comm == MPI_COMM_WORLD) {
        own_rank = world_rank;
        member_count = world_size;
        return true;
    }
    int is_inter = 1;
    if (comm && comm != MPI_COMM_NULL) {
        LIBRARY(Comm_test_inter)(comm, &is_inter);
    }
    if (is_inter) {
        put(phrase, 0);
        put(phrase, 0);
        return false;
    }
    LIBRARY(Comm_rank)(comm, &own_rank);
    LIBRARY(Comm_size)(comm, &member_count);
    return true;
}

INLINE void put_block(struct phrase *phrase, MPI_Count count, MPI_Datatype type) {
    put(phrase, bytes_of(count, type));
    put(phrase, 0);
}

/* With `types`, each member has a type of its own. */
static void put_blocks(struct phrase *phrase, uint64_t bytes, const count_type *counts, MPI_Datatype type,
                       const MPI_Datatype *types) {
    put(phrase, bytes);
    put(phrase, (uint64_t)member_count);
    for (int member = 0; member < member_count; member++) {
        put(phrase, bytes_of(counts[member], types ? types[member] : type));
    }
}

#define COLLECTIVE(name, twin, parameters, arguments, root, sizes) \
    INTERPOSE_TWINS(SIZED(name), SIZED(twin), (LIST parameters, MPI_Comm comm), (LIST arguments, comm), \
                    put_members(phrase, comm, root) ? (sizes) : NOTHING)

#define OUT const void *out, count_type out_count, MPI_Datatype out_type
#define OUT_ARGUMENTS out, out_count, out_type
#define IN void *in, count_type in_count, MPI_Datatype in_type
#define IN_ARGUMENTS in, in_count, in_type
#define OUTS const void *out, const count_type out_counts[], const offset_type out_offsets[]
#define OUTS_ARGUMENTS out, out_counts, out_offsets
#define INS void *in, const count_type in_counts[], const offset_type in_offsets[]
#define INS_ARGUMENTS in, in_counts, in_offsets
#define REDUCTION const void *out, void *in, count_type count, MPI_Datatype type, MPI_Op op
#define REDUCTION_ARGUMENTS out, in, count, type, op

#ifndef LARGE_COUNTS
INTERPOSE_TWINS(Barrier, Ibarrier, (MPI_Comm comm), (comm),
                (put_handle(phrase, comm), put(phrase, 0), put(phrase, 0), put(phrase, 0)));
#endif

COLLECTIVE(Bcast, Ibcast, (IN, int root), (IN_ARGUMENTS, root), root, put_block(phrase, in_count, in_type));
COLLECTIVE(Reduce, Ireduce, (REDUCTION, int root), (REDUCTION_ARGUMENTS, root), root, put_block(phrase, count, type));
COLLECTIVE(Allreduce, Iallreduce, (REDUCTION), (REDUCTION_ARGUMENTS), 0, put_block(phrase, count, type));
COLLECTIVE(Scan, Iscan, (REDUCTION), (REDUCTION_ARGUMENTS), 0, put_block(phrase, count, type));
COLLECTIVE(Exscan, Iexscan, (REDUCTION), (REDUCTION_ARGUMENTS), 0, put_block(phrase, count, type));
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, (REDUCTION), (REDUCTION_ARGUMENTS), 0,
           put_block(phrase, count, type));

COLLECTIVE(Reduce_scatter, Ireduce_scatter,
           (const void *out, void *in, const count_type counts[], MPI_Datatype type, MPI_Op op),
           (out, in, counts, type, op), 0, put_blocks(phrase, 0, counts, type, NULL));

COLLECTIVE(Gather, Igather, (OUT, IN, int root), (OUT_ARGUMENTS, IN_ARGUMENTS, root), root,
           own_rank == root ? put_block(phrase, in_count, in_type) : put_block(phrase, out_count, out_type));

COLLECTIVE(Scatter, Iscatter, (OUT, IN, int root), (OUT_ARGUMENTS, IN_ARGUMENTS, root), root,
           own_rank == root ? put_block(phrase, out_count, out_type) : put_block(phrase, in_count, in_type));

COLLECTIVE(Allgather, Iallgather, (OUT, IN), (OUT_ARGUMENTS, IN_ARGUMENTS), 0, put_block(phrase, in_count, in_type));
COLLECTIVE(Alltoall, Ialltoall, (OUT, IN), (OUT_ARGUMENTS, IN_ARGUMENTS), 0, put_block(phrase, in_count, in_type));

COLLECTIVE(Gatherv, Igatherv, (OUT, INS, MPI_Datatype in_type, int root), (OUT_ARGUMENTS, INS_ARGUMENTS, in_type, root),
           root,
           own_rank == root ? put_block(phrase, in_counts[root], in_type) : put_block(phrase, out_count, out_type));

COLLECTIVE(Scatterv, Iscatterv, (OUTS, MPI_Datatype out_type, IN, int root),
           (OUTS_ARGUMENTS, out_type, IN_ARGUMENTS, root), root,
           own_rank == root ? put_blocks(phrase, 0, out_counts, out_type, NULL) : put_block(phrase, in_count, in_type));

COLLECTIVE(Allgatherv, Iallgatherv, (OUT, INS, MPI_Datatype in_type), (OUT_ARGUMENTS, INS_ARGUMENTS, in_type), 0,
           put_blocks(phrase, bytes_of(in_counts[own_rank], in_type), in_counts, in_type, NULL));

COLLECTIVE(Alltoallv, Ialltoallv, (OUTS, MPI_Datatype out_type, INS, MPI_Datatype in_type),
           (OUTS_ARGUMENTS, out_type, INS_ARGUMENTS, in_type), 0,
           out == MPI_IN_PLACE ? put_blocks(phrase, 0, in_counts, in_type, NULL)
                               : put_blocks(phrase, 0, out_counts, out_type, NULL));

COLLECTIVE(Alltoallw, Ialltoallw, (OUTS, const MPI_Datatype out_types[], INS, const MPI_Datatype in_types[]),
           (OUTS_ARGUMENTS, out_types, INS_ARGUMENTS, in_types), 0,
           out == MPI_IN_PLACE ? put_blocks(phrase, 0, in_counts, MPI_DATATYPE_NULL, in_types)
                               : put_blocks(phrase, 0, out_counts, MPI_DATATYPE_NULL, out_types));
