require_relative '../support/native'

# Where C frames get their names, also once the process and its libraries are gone.
class NativeSymbolsTest < IntegrationTestCase
  include Native

  PLUGIN = 'native/plugin.c'.freeze

  def plugin(name, *options, file: "#{name}.so") = compile(file, *OPTIMISED, "-DNAME=#{name}", *options, PLUGIN)

  def use_plugin(target, path, size = MEGABYTE) = value(target, "ENV['PLUGIN'] = #{path.inspect}; Leaky.use_plugin(#{size})")

  # Gives a profile of a process that used the plugin, and has ended.
  def recorded(path)
    output = File.join(folder, 'saved.memprof')
    target = start_sampled(Rubies::DEBIAN, '-o', output)
    use_plugin(target, path)
    target.finish
    wait_until('the keeper has saved') { keepers.empty? }
    output
  end

  def tool(*command) = assert(system(*command), command.join(' '))

  def build_id(path) = `readelf -n #{path}`[/Build ID: (\h+)/, 1]

  def innermost(profile, count = 1, **options)
    native_rows(profile, **options).first['frames'].first(count).map { _1.values_at('method', 'line') }
  end

  def test_each_form_of_dwarf
    { 'four' => %w[-gdwarf-4], 'five' => %w[-gdwarf-5 -ffunction-sections], 'zipped' => %w[-gz],
      'linked' => %w[-flto] }.each do |name, options|
      assert_equal [[name, c_line(:leak, PLUGIN)]], innermost(recorded(plugin(name, *options)))
    end
  end

  def test_symtab_then_dynsym_and_never_a_neighbours_name
    path = plugin('hidden')
    profile = recorded(path)
    start, size = `nm -S #{path}`.match(/^(\h+) (\h+) t hidden$/).captures.map(&:hex)
    tool 'strip', '--strip-debug', path
    assert_equal [['hidden', 0], ['plugin', 0]], innermost(profile, 2)
    tool 'strip', path
    unnamed, exported = innermost(profile, 2).map(&:first)
    assert_includes start..(start + size), unnamed[/\Ahidden\.so\+(0x\h+)\z/, 1].hex
    assert_equal 'plugin', exported
  end

  def test_a_separate_debug_file_by_its_link
    path = plugin('apart')
    tool 'objcopy', '--only-keep-debug', path, "#{path}.debug"
    tool 'objcopy', '--strip-all', "--add-gnu-debuglink=#{path}.debug", path
    assert_equal [['apart', c_line(:leak, PLUGIN)]], innermost(recorded(path))
  end

  def test_elsewhere_with_only_a_debug_file_which_must_be_of_that_build
    path = plugin('moved')
    profile = recorded(path)
    id = build_id(path)
    by_id = File.join(folder, 'right/.build-id', id[0, 2], "#{id[2..]}.debug")
    FileUtils.mkdir_p([File.dirname(by_id), File.join(folder, 'wrong')])
    tool 'objcopy', '--only-keep-debug', path, by_id
    File.delete(path)
    other = plugin('other', file: 'wrong/moved.so.debug')

    missing = report(profile)
    assert_match(/\Amoved\.so\+0x\h+\z/, methods_of(missing['native'].first).first)
    assert_match(/moved\.so \(build id #{id}\) was not found.*MEMPROF_DEBUG_PATH/, missing['warnings'].join)
    refused = report(profile, env: { 'MEMPROF_DEBUG_PATH' => File.dirname(other) })
    assert_equal missing['native'], refused['native']
    assert_includes refused['warnings'].join, "#{other} was not used: it is of another build"
    ["#{folder}/wrong:#{folder}/right", by_id].each do |search|
      assert_equal [['moved', c_line(:leak, PLUGIN)]], innermost(profile, env: { 'MEMPROF_DEBUG_PATH' => search })
    end
  end

  def test_a_library_that_was_rebuilt_since_is_refused
    profile = recorded(plugin('first', file: 'same.so'))
    plugin('again', file: 'same.so')
    result = report(profile)
    assert_match(/\Asame\.so\+0x/, methods_of(result['native'].first).first)
    assert_includes result['warnings'].join, 'same.so was not used'
  end

  def test_a_later_library_at_the_addresses_of_an_unloaded_one
    paths = %w[first later].map { plugin(_1) }
    target = start_sampled
    addresses = paths.each_with_index.map { |path, index| use_plugin(target, path, (index + 1) * 100_000) }
    assert_equal 1, addresses.uniq.size, 'the loader did not reuse the addresses'
    memprof!('detach', target.pid)
    result = report(target.pid)
    assert_equal [100_000, 200_000], %w[first later].map { bytes_with(result['native'], _1) }

    first, later = paths.map { |path| result['modules'].find { _1['path'] == path } }
    assert_equal paths.map { build_id(_1) }, [first['build_id'], later['build_id']]
    assert_equal first['base'], later['base']
    times = [0, *[first, later].flat_map { _1.values_at('loaded_at', 'unloaded_at') }]
    assert_equal times.sort.uniq, times
    assert_equal [0, nil], result['modules'].find { _1['path'] == extension }.values_at('loaded_at', 'unloaded_at')
  end

  def test_cpp_and_rust_names_with_and_without_dwarf
    path = compile('mangled.so', *OPTIMISED, 'native/mangled.cc', '-lstdc++')
    profile = recorded(path)
    names = ['operator new(unsigned long)', 'store::Pool<char>::grow(unsigned long)', 'cache::Table::insert',
             'cache::table::fill', 'plugin']
    assert_equal names, innermost(profile, 5).map(&:first)
    assert_equal c_line(:new, 'native/mangled.cc'), innermost(profile, 2).last.last
    tool 'strip', '--strip-debug', path
    assert_equal names, innermost(profile, 5).map(&:first)
  end

  def test_damaged_dwarf_falls_back_to_the_symbol_table
    path = plugin('sound')
    profile = recorded(path)
    File.binwrite(junk = File.join(folder, 'junk'), Random.new(1).bytes(400))
    tool 'objcopy', '--update-section', ".debug_abbrev=#{junk}", path
    result = report(profile)
    assert_equal ['sound', 0], result['native'].first['frames'].first.values_at('method', 'line')
    assert_includes result['warnings'].join, 'cannot read the DWARF'
  end

  def test_a_merged_profile_still_resolves
    merged = File.join(folder, 'merged.memprof')
    memprof!('merge', recorded(plugin('kept')), '-o', merged)
    assert_equal [['kept', c_line(:leak, PLUGIN)]], innermost(merged)
    assert_includes methods_of(native_rows(merged, '--interpreter-frames').first), 'ruby_run_node'
  end
end
