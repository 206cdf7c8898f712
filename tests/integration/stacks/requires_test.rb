require_relative '../support/integration_test_case'

# `report --by require`, and whose compiled code is.
class RequiresTest < IntegrationTestCase
  BOOT = File.join(TARGETS, 'loading/boot.rb')
  METHODS = 500

  # Files whose only cost is their compiled code.
  def generate(*names)
    names.map do |name|
      path = File.join(File.realpath(folder), "#{name}.rb")
      FileUtils.mkdir_p(File.dirname(path))
      methods = Array.new(METHODS) { "  def m#{_1}(a); a + '#{name} #{_1}'; end\n" }
      File.write(path, "class #{File.basename(name).capitalize}\n#{methods.join}end\n")
      path
    end
  end

  def boot(*command, **options)
    memprof!('run', '--stacks', 'all', '--', *command, BOOT, File.realpath(folder), **options)
    report('--by', 'require')
  end

  def row(profile, ending) = profile['requires'].find { _1['file'].end_with?(ending) }

  def assert_code_is_billed_to(files, profile)
    sites = report['sites'].select { _1['class'] == '(imemo iseq)' }
    files.each do |file|
      assert_operator sites.select { _1['file'] == file }.sum { _1['allocated'] }, :>, METHODS, file
      assert_equal BOOT, row(profile, file)['parent']
      assert_operator row(profile, file)['allocated'], :>, 2 * METHODS, file
      assert_operator row(profile, file)['allocated_bytes'], :>, 200 * METHODS, file
    end
    assert_empty sites.select { _1['line'].positive? && _1['allocated'] > METHODS / 2 }
  end

  on_rubies 'each_way_to_load_a_file', Rubies::EACH_BUILD do |ruby|
    files = generate('required', 'loaded', 'autoloaded')
    profile = boot(*ruby.command)
    assert_code_is_billed_to files, profile

    catalog = row(profile, '/catalog.rb')
    widget = row(profile, '/widget.rb')
    assert_equal [BOOT, '(app)'], catalog.values_at('parent', 'gem')
    assert_equal [catalog['file'], 'widget'], widget.values_at('parent', 'gem')
    assert_nil row(profile, BOOT)['parent']
    assert_in_delta 40_000, widget['allocated'], 200
    assert_in_epsilon 20_000, catalog['allocated'], 0.1
    assert_equal catalog['allocated'] + widget['allocated'], catalog['total']['allocated']
    assert_equal widget['allocated'], profile['required_gems'].find { _1['gem'] == 'widget' }['allocated']
    assert_equal profile['objects']['allocated'], profile['requires'].sum { _1['allocated'] }
    assert_match(%r{\d  #{BOOT}\n(.*\n)*.*\d {4}\S+/catalog.rb\n.*  {5}widget-1.2.0/lib/widget.rb$},
                 memprof!('report', '--by', 'require').out.gsub(/ K?M?i?B/, ''))
  end

  def test_bootsnap_and_zeitwerk
    files = generate('required', 'loaded', 'autoloaded', 'app/managed')
    # The first run compiles each file, and the second loads it from the cache.
    2.times do
      profile = boot(*Rubies::DEBIAN.command, env: { 'BOOTSNAP_CACHE_DIR' => File.join(folder, 'cache') })
      assert_code_is_billed_to files, profile
      assert_equal row(profile, '/catalog.rb')['file'], row(profile, '/widget.rb')['parent']
    end
  end
end
