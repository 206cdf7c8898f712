require_relative 'support/integration_test_case'

# The layout of the source: includes run one way, and no folder is crowded.
class LayersTest < IntegrationTestCase
  SOURCE = File.expand_path('../..', __dir__)
  MAX_C_FILES = 22

  def sources(pattern) = Dir.glob(pattern, base: SOURCE)

  # The folders in the order of the top CMakeLists.txt. The commands come last.
  def layers
    list = File.read(File.join(SOURCE, 'CMakeLists.txt'))[/foreach\(folder\s(.*?)\)/m, 1]
    [*list.sub('${MEMPROF_ARCH_DIR}', 'arch').split, 'cmd']
  end

  # The headers lib/arch*.h are the interface of arch/. Three of its own include nothing, and serve all.
  def layer_of(path)
    return 0 if path.match?(%r{\Aarch/\w+/(port|unwind_arch|code_arch)\.h\z})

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
    assert_empty backward.map { _1.join(' includes ') }
  end

  def test_no_folder_is_crowded
    counts = sources('{lib,arch,cmd}/**/*.c').map { File.dirname(_1) }.tally
    refute_empty counts
    crowded = counts.select { |_, count| count > MAX_C_FILES }.keys
    assert_empty crowded.map { "#{_1} has over #{MAX_C_FILES} .c files" }
  end
end
