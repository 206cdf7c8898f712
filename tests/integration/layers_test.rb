require_relative 'support/integration_test_case'

# The layout of the source: includes run one way, and no folder is crowded.
class LayersTest < IntegrationTestCase
  SOURCE = File.expand_path('../..', __dir__)
  MAX_C_FILES = 22
  # Offences that are tolerated for now, worded as the tests report them.
  KNOWN_OFFENCES = [
    'lib/abi/vm.h includes arch/x86_64/port.h',
    'lib/debuginfo/elf_dynamic.c includes arch/x86_64/port.h',
    'lib/debuginfo/elf_image.c includes arch/x86_64/port.h',
    'lib/debuginfo/elf_mapped.c includes arch/x86_64/port.h',
    'lib/freestanding/elf/dynamic_section.c includes arch/x86_64/port.h',
    'lib/freestanding/elf/imports.c includes arch/x86_64/port.h',
    'lib/freestanding/elf/program_headers.c includes arch/x86_64/port.h',
    'lib/freestanding/unwind/rule.c includes arch/x86_64/unwind_arch.h',
    'lib/freestanding/unwind/step.c includes arch/x86_64/unwind_arch.h'
  ].freeze

  def sources(pattern) = Dir.glob(pattern, base: SOURCE)

  # The folders in the order of the top CMakeLists.txt. The commands come last.
  def layers
    list = File.read(File.join(SOURCE, 'CMakeLists.txt'))[/foreach\(folder\s(.*?)\)/m, 1]
    [*list.sub('${MEMPROF_ARCH_DIR}', 'arch').split, 'cmd']
  end

  # The headers lib/arch*.h are the interface of arch/.
  def layer_of(path)
    path = path.sub(%r{\Alib/(?=arch\w*\.h\z)}, 'arch/')
    (@layers ||= layers).index { path.start_with?("#{_1}/") }
  end

  # The project's own files that `file` includes, searched for as the compiler does.
  def includes(file)
    @search_path ||= ['lib', *sources('arch/*'), 'cmd']
    File.binread(File.join(SOURCE, file)).scan(/^\s*#\s*include\s+["<](.+?)[">]/).flatten.filter_map do |name|
      paths = [File.dirname(file), *@search_path].map { File.expand_path(File.join(_1, name), SOURCE) }
      paths.find { File.file?(_1) }&.delete_prefix("#{SOURCE}/")
    end
  end

  def test_no_file_includes_a_later_folder
    files = sources('{lib,arch,cmd}/**/*.{c,h,S}')
    assert_empty files.reject { layer_of(_1) }, 'these are in no folder that CMakeLists.txt lists'
    pairs = files.flat_map { [_1].product(includes(_1)) }
    refute_empty pairs
    backward = pairs.select { |file, header| layer_of(header) > layer_of(file) }
    assert_empty backward.map { _1.join(' includes ') } - KNOWN_OFFENCES
  end

  def test_no_folder_is_crowded
    counts = sources('{lib,arch,cmd}/**/*.c').map { File.dirname(_1) }.tally
    refute_empty counts
    crowded = counts.select { |_, count| count > MAX_C_FILES }.keys
    assert_empty crowded.map { "#{_1} has over #{MAX_C_FILES} .c files" } - KNOWN_OFFENCES
  end
end
