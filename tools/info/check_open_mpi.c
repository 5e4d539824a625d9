/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether mpirun would load ferry, and then use it. ompi_info has the same loader, so it is asked. */
#include "tools/info/check.h"

#include "ferry_config.h"
#include "opal/base/text.h"
#include "opal/host/openib.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APPLY_ENVIRONMENT "eval \"$(ferry_info --env)\""

/* ferry has a plug-in for each before PML. */
enum { BTL, MPOOL, RCACHE, PML, FRAMEWORKS };

static const char *const frameworks[FRAMEWORKS] = {"btl", "mpool", "rcache", "pml"};
static const char *const rival_pmls[] = {"ucx", "cm", "yalla"};

struct loaded {
    char components[FRAMEWORKS][VALUE_SIZE]; /* with commas */
    char complaint[VALUE_SIZE];              /* the first thing that was said against a plug-in of ferry's */
};

static void add_component(char *list, const char *name)
{
    size_t length = strlen(list);

    if (!ferry_text_lists(list, name))
        snprintf(list + length, VALUE_SIZE - length, "%s%s", length ? "," : "", name);
}

static void note_line(void *context, const char *line)
{
    struct loaded *loaded = context;
    char framework[NAME_SIZE], name[NAME_SIZE], kind[NAME_SIZE];

    if (sscanf(line, "mca:%127[^:]:%127[^:]:%127[^:]", framework, name, kind) == 3 &&
        strcmp(kind, "version") == 0)
        for (size_t i = 0; i < FRAMEWORKS; i++)
            if (strcmp(framework, frameworks[i]) == 0)
                add_component(loaded->components[i], name);
    if (!*loaded->complaint &&
        ((strstr(line, "_ferry") && strstr(line, "unable to")) || strstr(line, "was built for")))
        snprintf(loaded->complaint, sizeof(loaded->complaint), "%s", line);
}

static bool is_same_series(const char *version)
{
    size_t length = (size_t)(strrchr(FERRY_OMPI_VERSION, '.') - FERRY_OMPI_VERSION) + 1;

    return strncmp(version, FERRY_OMPI_VERSION, length) == 0;
}

static bool check_mpirun(struct checker *checker)
{
    const char *version = checker->site->ompi_version;

    if (!*version)
        finding(checker, SEVERITY_ERROR, "mpirun",
                "install openmpi-bin, or put Open MPI's bin folder first on PATH",
                "there is no mpirun of Open MPI's on PATH");
    else if (!is_same_series(version))
        finding(checker, SEVERITY_ERROR, "mpirun",
                "put the right mpirun first on PATH, or build ferry again with --with-ompi=DIR",
                "it belongs to Open MPI %s, and this ferry was built for " FERRY_OMPI_VERSION, version);
    else
        finding(checker, SEVERITY_OK, "mpirun", NULL, "Open MPI %s", version);
    return *version && is_same_series(version);
}

/* Returns whether Open MPI can find its own components. */
static bool check_component_path(struct checker *checker)
{
    const struct site *site = checker->site;
    const char *path = site_param(site, "mca_base_component_path");
    struct ferry_text rest = ferry_text_of(path);
    struct ferry_text item;
    char folder[PATH_MAX];

    if (!rest.length)
        return true;
    while (ferry_text_next(&rest, ':', &item)) {
        snprintf(folder, sizeof(folder), "%.*s", FERRY_TEXT_ARGUMENTS(item));
        if (strcmp(folder, "SYSTEM_DEFAULT") == 0 || strcmp(folder, site->ompi_plugins) == 0)
            return true;
        if (strcmp(folder, "USER_DEFAULT") != 0 && access(folder, X_OK) != 0) {
            finding(checker, SEVERITY_ERROR, "component path", APPLY_ENVIRONMENT,
                    "mca_base_component_path names %s, which is missing, and Open MPI looks no further",
                    folder);
            return false;
        }
    }
    finding(checker, SEVERITY_ERROR, "component path", APPLY_ENVIRONMENT,
            "mca_base_component_path is '%s' and lacks SYSTEM_DEFAULT, so Open MPI loses its own components",
            path);
    return false;
}

static void check_plugins(struct checker *checker, const struct loaded *loaded)
{
    const struct site *site = checker->site;
    size_t missing = 0;

    while (missing < PML && ferry_text_lists(loaded->components[missing], "ferry"))
        missing++;
    if (missing < PML && *loaded->complaint)
        finding(checker, SEVERITY_ERROR, "plug-ins", "build and install ferry again, for this Open MPI",
                "Open MPI cannot load them: %s", loaded->complaint);
    else if (missing < PML)
        finding(checker, SEVERITY_ERROR, "plug-ins", APPLY_ENVIRONMENT,
                "Open MPI does not find mca_%s_ferry.so, which belongs in %s", frameworks[missing],
                site->own_plugins);
    else if (*site->pmix_plugins && !site_plugins_are_standard(site) &&
             !getenv("PMIX_MCA_mca_base_component_path"))
        finding(checker, SEVERITY_ERROR, "plug-ins", APPLY_ENVIRONMENT,
                "ompi_info finds them but the ranks would not: PMIx's configuration replaces their component "
                "path");
    else
        finding(checker, SEVERITY_OK, "plug-ins", NULL, "Open MPI loads all three");
}

/* Only ob1 uses BTLs. The others win where they find an adapter that they know. */
static void check_pml(struct checker *checker, const struct loaded *loaded)
{
    static const char remedy[] = "give mpirun --mca pml ob1, or " APPLY_ENVIRONMENT;
    const char *list = site_param(checker->site, "pml");

    if (!list_admits(list, "ob1")) {
        finding(checker, SEVERITY_WARNING, "pml", remedy, "pml is '%s', which bypasses ferry without a word",
                list);
        return;
    }
    for (size_t i = 0; i < FERRY_COUNT_OF(rival_pmls); i++) {
        if (ferry_text_lists(loaded->components[PML], rival_pmls[i]) && list_admits(list, rival_pmls[i])) {
            finding(checker, checker->has_rdma ? SEVERITY_WARNING : SEVERITY_NOTE, "pml", remedy,
                    "pml/%s outranks ob1 on adapters that it knows, and then bypasses ferry without a word",
                    rival_pmls[i]);
            return;
        }
    }
    finding(checker, SEVERITY_OK, "pml", NULL, "ob1 will be used");
}

static void check_btl_list(struct checker *checker)
{
    const struct ferry_param *list = ferry_params_find(&checker->site->params, "btl");

    if (list && ferry_openib_displaces_ferry(list->value))
        finding(checker, SEVERITY_WARNING, "btl", "write ferry in place of openib",
                "btl is '%s' in %s, which names openib and not ferry", list->value, list->source);
    else if (list && !list_admits(list->value, "ferry"))
        finding(checker, SEVERITY_WARNING, "btl", "give mpirun --mca btl ferry,self",
                "btl is '%s' in %s, which leaves ferry out", list->value, list->source);
}

/* Open MPI compares names as they stand, so case, blanks and quotes all count. Its release 5 takes vader for
 * sm, and a missing ferry has its own finding. */
static bool is_component(const char *components, const char *name)
{
    return !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] &&
           (ferry_text_lists(components, name) || strcmp(name, "ferry") == 0 ||
            (strcmp(name, "vader") == 0 && ferry_text_lists(components, "sm")));
}

/* MPI_Init fails if a list asks for a component that is not there. */
static void check_names(struct checker *checker, const char *framework, const char *components)
{
    const struct ferry_param *list = ferry_params_find(&checker->site->params, framework);
    char names[VALUE_SIZE], *rest = names, *name;

    if (!list || *list->typed == '^' || !*components)
        return;
    snprintf(names, sizeof(names), "%s", list->typed);
    while ((name = strsep(&rest, ",")) && (!*name || is_component(components, name))) {
    }
    if (name)
        finding(checker, SEVERITY_ERROR, framework,
                "write only those names, in lower case, with no blanks, quotes or carriage return",
                "%s in %s names '%.*s%s', and Open MPI has %s", framework, list->source,
                (int)strcspn(name, "\r"), name, strchr(name, '\r') ? "\\r" : "", components);
}

void check_open_mpi(struct checker *checker)
{
    struct loaded loaded = {0};

    if (check_mpirun(checker) && check_component_path(checker)) {
        each_line_of("OMPI_MCA_mca_base_component_show_load_errors=1 ompi_info --parsable 2>&1", note_line,
                     &loaded);
        check_plugins(checker, &loaded);
        for (size_t i = 0; i < FRAMEWORKS; i++)
            check_names(checker, frameworks[i], loaded.components[i]);
    }
    check_pml(checker, &loaded);
    check_btl_list(checker);
}
